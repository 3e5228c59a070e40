include(../gpu/sources.cmake)

# The host files too: only HIP's compiler knows where its headers are.
set(sources ${gpu_kernel_sources} ${gpu_host_sources} backend.cc)
set_source_files_properties(${sources} PROPERTIES LANGUAGE HIP)
triops_add_backend(amd ${sources})
target_include_directories(triops_amd PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(triops_amd PRIVATE -Wall -Wextra -fno-strict-aliasing
                       $<$<BOOL:${TRIOPS_WARNINGS_AS_ERRORS}>:-Werror>)
