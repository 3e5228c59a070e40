# The InfiniOps provider, against a stand-in for InfiniOps. The generator loads libtriops.so into
# Python, which a static, a sanitized or a cross-compiled library does not allow.
if(NOT TRIOPS_SHARED OR TRIOPS_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()
triops_require(Python3 python3 3.10 COMPONENTS Interpreter)

set(command ${PROJECT_BINARY_DIR}/bin/triops-infiniops)
set(provider ${CMAKE_CURRENT_BINARY_DIR}/provider)
set(stand_in ${CMAKE_CURRENT_SOURCE_DIR}/stand_in)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS ${stand_in}/*.h ${stand_in}/*.py
     ${PROJECT_SOURCE_DIR}/bindings/infiniops/*.h ${PROJECT_SOURCE_DIR}/bindings/infiniops/*.py)
add_custom_command(
  OUTPUT instances.cc
  COMMAND Python3::Interpreter ${command} ${stand_in} ${provider} >generator.log
  COMMAND Python3::Interpreter ${stand_in}/instantiate.py ${provider}/ops.json 17 instances.cc
  DEPENDS triops ${inputs})

# As InfiniOps does, the stand-in compiles as C++17 and sees none of Triops's headers. So it links
# the library's file, and not its target.
add_library(infiniops_stand_in SHARED instances.cc)
set_target_properties(infiniops_stand_in PROPERTIES CXX_STANDARD 17)
target_include_directories(infiniops_stand_in PRIVATE ${stand_in}/src)
target_compile_options(infiniops_stand_in PRIVATE -O0 -Wall -Wextra $<$<BOOL:${TRIOPS_WARNINGS_AS_ERRORS}>:-Werror>)
# Its constructors ignore their arguments.
target_compile_options(infiniops_stand_in PUBLIC -Wno-unused-parameter)
target_link_libraries(infiniops_stand_in PRIVATE $<TARGET_LINKER_FILE:triops>)
target_link_options(infiniops_stand_in PRIVATE LINKER:-rpath,$<TARGET_FILE_DIR:triops>)

add_executable(infiniops_tests adapters_test.cc attention_test.cc)
triops_configure(infiniops_tests)
target_include_directories(infiniops_tests PRIVATE ${stand_in}/src ${PROJECT_SOURCE_DIR}/bindings/infiniops)
target_compile_options(infiniops_tests PRIVATE -O0)
target_link_libraries(infiniops_tests PRIVATE infiniops_stand_in triops::triops GTest::gtest_main ${CMAKE_DL_LIBS})
set_target_properties(infiniops_tests PROPERTIES ENABLE_EXPORTS ON)

add_test(NAME infiniops.adapters COMMAND infiniops_tests --gtest_brief=1)
add_test(NAME infiniops.generator
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/generator_test.py ${command})
set_tests_properties(infiniops.adapters infiniops.generator PROPERTIES LABELS cpu)
