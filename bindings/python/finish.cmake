# Completes the installed package, given the built `libraries` and the interpreter `python`.

set(site "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")

# These small libraries travel with it. The OpenMP runtime is only a spare: it should be PyTorch's.
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${libraries}
     RESOLVED_DEPENDENCIES_VAR bundled
     PRE_INCLUDE_REGEXES "^lib(fmt|hwy|sleef|g?omp)"
     PRE_EXCLUDE_REGEXES ".")
foreach(path ${bundled})
  cmake_path(GET path FILENAME name)
  string(REGEX MATCH "^lib[a-z]+" project ${name})
  set(folder "${site}/triops/lib")
  if(project MATCHES omp)
    string(APPEND folder /libtriops_cpu.spare)
    file(MAKE_DIRECTORY "${folder}")
  endif()
  file(COPY_FILE ${path} "${folder}/${name}")
  foreach(package ${project}-dev ${project}1)
    if(EXISTS /usr/share/doc/${package}/copyright)
      file(COPY_FILE /usr/share/doc/${package}/copyright "${site}/triops/lib/${project}.copyright")
    endif()
  endforeach()
endforeach()

execute_process(COMMAND ${python} -B ${CMAKE_CURRENT_LIST_DIR}/rename_sleef.py "${site}/triops/lib"
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${python} -B ${CMAKE_CURRENT_LIST_DIR}/stubs.py "${site}"
                COMMAND_ERROR_IS_FATAL ANY)
# If this fails, the first use tries again, and its error says what to install.
execute_process(COMMAND ${python} -B ${CMAKE_CURRENT_LIST_DIR}/build_kernel.py "${site}")
