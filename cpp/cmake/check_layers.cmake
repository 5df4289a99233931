# Fails if a file of the search engine includes one from a later layer, or if two headers define
# types of one name. Run it with `cmake -P`.
# The files directly in search/ implement the public API, and may include any layer. The
# exception is scan_backend.hpp, the interface that the layers from cpu on use.
cmake_minimum_required(VERSION 3.21)
set(layers space score select cpu cuda parity strategy)

get_filename_component(search ${CMAKE_CURRENT_LIST_DIR}/../src/search ABSOLUTE)
file(GLOB_RECURSE files RELATIVE ${search} ${search}/*.?pp)
list(FILTER files INCLUDE REGEX "/")
foreach(file ${files})
  string(REGEX MATCH "^[^/]+" layer ${file})
  list(FIND layers ${layer} rank)
  if(rank EQUAL -1)
    message(SEND_ERROR "search/${layer} is not one of the layers: ${layers}")
  endif()
  file(STRINGS ${search}/${file} includes REGEX "^#include \"search/[a-z]+/")
  foreach(include ${includes})
    string(REGEX REPLACE "^#include \"search/([^/]+).*" "\\1" used "${include}")
    list(FIND layers "${used}" used_rank)
    if(used_rank EQUAL -1 OR used_rank GREATER rank)
      message(SEND_ERROR "search/${file} includes a later layer: ${include}")
    endif()
  endforeach()
endforeach()

# All the headers share one namespace, and the linker would silently mix such types' functions. The
# kernels' types are private to each kernel.
file(GLOB_RECURSE headers ${search}/../*.hpp)
list(FILTER headers EXCLUDE REGEX "/kernels/")
foreach(header ${headers})
  file(STRINGS ${header} definitions REGEX "^(struct|class) [A-Za-z]+ [^;]*{")
  string(REGEX MATCHALL "(^|;)(struct|class) [A-Za-z]+" definitions "${definitions}")
  foreach(definition ${definitions})
    string(REGEX REPLACE ".* " "" name "${definition}")
    if(DEFINED header_of_${name})
      message(SEND_ERROR "${name} is defined in ${header_of_${name}} and in ${header}")
    endif()
    set(header_of_${name} ${header})
  endforeach()
endforeach()
