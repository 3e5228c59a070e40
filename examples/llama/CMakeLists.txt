find_package(nlohmann_json 3.9 QUIET)
if(NOT nlohmann_json_FOUND)
  message(STATUS "Leaving out examples/llama, which needs nlohmann-json3-dev")
  return()
endif()

add_executable(llama checkpoint.cc engine.cc main.cc model.cc weights.cc)
triops_configure(llama)
target_link_libraries(llama PRIVATE triops::triops nlohmann_json::nlohmann_json)
# All its time is spent in the library, and the JSON parser is slow to optimise further.
target_compile_options(llama PRIVATE -O1)
