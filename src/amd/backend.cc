#include "gpu/backend.h"

#include "infini/ops/plugin.h"

TRIOPS_BACKEND(amd, infini::ops::amd::Register)
