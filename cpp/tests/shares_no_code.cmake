# Fails if a kernel's object file exports a function, which baseline code could then be linked to.
execute_process(COMMAND ${NM} -C ${OBJECT} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] [^\n]*" exported "${symbols}")
list(FILTER exported EXCLUDE REGEX "__clang_call_terminate")
if(exported)
  message(FATAL_ERROR "${OBJECT} exports: ${exported}")
endif()
