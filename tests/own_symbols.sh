#!/usr/bin/env bash
# Fails if one of the LIBRARIES defines a symbol of `infini::ops` outside the inline namespace
# `triops_abi`. InfiniOps has classes of the same names, and a program may link both.
set -euo pipefail
symbols=$(nm --defined-only --extern-only "$@")
grep -q 6infini3ops10triops_abi <<<"$symbols"
if grep -P '6infini3ops(?!10triops_abi)' <<<"$symbols" | c++filt; then exit 1; fi
