# The command triops-infiniops, in the build's bin folder and installed. It loads libtriops.so.

if(NOT TRIOPS_SHARED)
  return()
endif()

# Writes the launcher to `output`, for use in the folder `bin`. The paths in it are relative.
function(triops_write_launcher output bin generator lib include)
  get_target_property(version triops SOVERSION)
  file(RELATIVE_PATH generator ${bin} ${generator})
  file(RELATIVE_PATH library ${bin} ${lib}/libtriops.so.${version})
  file(RELATIVE_PATH header ${bin} ${include}/triops.h)
  configure_file(triops-infiniops.in ${output} @ONLY)
endfunction()

triops_write_launcher(${PROJECT_BINARY_DIR}/bin/triops-infiniops ${PROJECT_BINARY_DIR}/bin
  ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/lib ${PROJECT_SOURCE_DIR}/include)
triops_write_launcher(triops-infiniops ${CMAKE_INSTALL_FULL_BINDIR}
  ${CMAKE_INSTALL_FULL_DATADIR}/triops/infiniops ${CMAKE_INSTALL_FULL_LIBDIR}
  ${CMAKE_INSTALL_FULL_INCLUDEDIR}/triops)

install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/triops-infiniops TYPE BIN)
install(FILES triops_provider.h DESTINATION ${CMAKE_INSTALL_DATADIR}/triops/infiniops)
install(DIRECTORY triops_infiniops DESTINATION ${CMAKE_INSTALL_DATADIR}/triops/infiniops
        FILES_MATCHING PATTERN "*.py" PATTERN __pycache__ EXCLUDE)
