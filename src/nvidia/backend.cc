#include "gpu/backend.h"

#include "infini/ops/plugin.h"

TRIOPS_BACKEND(nvidia, infini::ops::nvidia::Register)
