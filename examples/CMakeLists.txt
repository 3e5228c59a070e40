add_executable(sample_tokens sample_tokens.cc)
triops_configure(sample_tokens)
target_link_libraries(sample_tokens PRIVATE triops::triops)
