add_executable(filter_logits filter_logits.cc)
triops_configure(filter_logits)
target_link_libraries(filter_logits PRIVATE triops::triops)
