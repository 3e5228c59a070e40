include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY TRIOPS_LIBRARIES)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/triops)

install(TARGETS ${libraries} EXPORT triops-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/triops)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(EXPORT triops-targets NAMESPACE triops:: DESTINATION ${package_dir})

# The SDK is source code, in the layout of this repository. Plugins need the shared libraries.
set(sdk_dir ${CMAKE_INSTALL_DATADIR}/triops)
if(TRIOPS_INSTALL_SDK AND TRIOPS_SHARED)
  install(TARGETS triops_sdk EXPORT triops-sdk-targets)
  install(EXPORT triops-sdk-targets NAMESPACE triops:: DESTINATION ${package_dir} COMPONENT sdk)
  install(FILES cmake/TriopsSdk.cmake DESTINATION ${sdk_dir}/cmake COMPONENT sdk)
  install(FILES ${PROJECT_BINARY_DIR}/src/generated/sdk_id.cc DESTINATION ${sdk_dir} COMPONENT sdk)
  install(DIRECTORY src DESTINATION ${sdk_dir} COMPONENT sdk PATTERN CMakeLists.txt EXCLUDE PATTERN *.in EXCLUDE)
  install(DIRECTORY tests/framework tests/fuzz tests/ops tests/support DESTINATION ${sdk_dir}/tests COMPONENT sdk)
endif()

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/triops-config.cmake.in triops-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS sdk_dir)
# A program's source keeps working with later releases. Its binary may not, so the soname changes.
write_basic_package_version_file(triops-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/FindSLEEF.cmake ${PROJECT_BINARY_DIR}/triops-config.cmake
              ${PROJECT_BINARY_DIR}/triops-config-version.cmake DESTINATION ${package_dir})
