#pragma once

// DLPack's codes for device types, by which C and Python tell where an array is.

#include "infini/ops/device.h"

namespace infini::ops::inline triops_abi {

// `kDLExtDev`, which DLPack keeps for devices that it does not list.
inline constexpr int kDlpackExtension = 12;

// Gives a plugin's device type another code than `kDlpackExtension`. A plugin calls it from its
// entry point. Throws `Error` if the type or the code is one of a built-in backend.
void SetDlpackType(Device::Type type, int code);

int DlpackTypeOf(Device::Type type);

// Pinned memory counts as the CPU's, and managed memory as its GPU's. Throws an `Error` whose
// message lacks its subject ("is on ...") unless just one device type has the code.
Device DeviceOfDlpack(int code, int index);

}  // namespace infini::ops::inline triops_abi
