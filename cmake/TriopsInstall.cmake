include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY TRIOPS_LIBRARIES)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/triops)

install(TARGETS ${libraries} EXPORT triops-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/triops)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(EXPORT triops-targets NAMESPACE triops:: DESTINATION ${package_dir})

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/triops-config.cmake.in triops-config.cmake
                              INSTALL_DESTINATION ${package_dir})
# A program's source keeps working with later releases. Its binary may not, so the soname changes.
write_basic_package_version_file(triops-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/FindSLEEF.cmake ${PROJECT_BINARY_DIR}/triops-config.cmake
              ${PROJECT_BINARY_DIR}/triops-config-version.cmake DESTINATION ${package_dir})
