# The static library, its headers, and the package that find_package(juntas) reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/juntas)

install(TARGETS juntas EXPORT juntas-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/juntas TYPE INCLUDE)
install(EXPORT juntas-targets NAMESPACE juntas:: DESTINATION ${package_dir})
write_basic_package_version_file(juntas-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(cpp/cmake/juntas-config.cmake juntas-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/juntas-config.cmake ${PROJECT_BINARY_DIR}/juntas-config-version.cmake
  DESTINATION ${package_dir})
install(FILES LICENSE NOTICE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/juntas)
