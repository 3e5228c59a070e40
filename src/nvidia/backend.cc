#include "gpu/backend.h"

#include "infini/ops/registry.h"

extern "C" [[gnu::visibility("default")]] void triops_register_nvidia(
    infini::ops::Registry& registry) {
  infini::ops::nvidia::Register(registry);
}
