foreach(example align_clouds find_neighbours route_experts sample_tokens)
  add_executable(${example} ${example}.cc)
  triops_configure(${example})
  target_link_libraries(${example} PRIVATE triops::triops)
endforeach()

add_subdirectory(llama)

enable_language(C)
add_executable(best_scores best_scores.c)
set_target_properties(best_scores PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
target_compile_options(best_scores PRIVATE -Wall -Wextra -pedantic-errors)
target_link_libraries(best_scores PRIVATE triops::triops)
