# Each vendor compiles these against its own vendor_api.h and vendor_kernel.cuh.
file(GLOB_RECURSE gpu_kernel_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cu)
file(GLOB_RECURSE gpu_host_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cc)
list(FILTER gpu_host_sources EXCLUDE REGEX "_missing.cc$")
