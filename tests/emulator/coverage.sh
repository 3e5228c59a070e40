#!/usr/bin/env bash
# Fails if the tests left a kernel of LIBRARY unlaunched, by the TRACE that the emulator wrote. The
# kernels of the map engine count by their shape: which dtype of a width they have does not change
# their indexing.
set -euo pipefail
library=${1:?usage: coverage.sh LIBRARY TRACE}
trace=${2:?usage: coverage.sh LIBRARY TRACE}

nm --demangle "$library" | grep -E '^[0-9a-f]+ [tTW] [^(]*(\(anonymous namespace\))?[^(]*\[abi:kernel\]' | grep -vE 'lambda|\[clone|_GLOBAL_' |
  sed -E 's/infini::ops::triops_abi::(amd::|math::)?//g; s/\(anonymous namespace\):://g; s/\(Step\)//; s/\[abi:kernel\]//; s/\(.*//
          /Elementwise/ { s/(un)?signed //g; s/\bBool\b/char/g
                  s/\bB?Float16\b/short/g; s/\bfloat\b/int/g; s/\bdouble\b/long/g }' |
  awk -v trace="$trace" '
    BEGIN { while ((getline address < trace) > 0) launched[address] = 1 }
    { address = $1; $1 = $2 = ""; reached[$0] += address in launched }
    END {
      for (kernel in reached) { total++; if (!reached[kernel]) { missed++; print "never launched:" kernel } }
      print total - missed " of " total " kernels were launched"
      exit missed > 0 || total == 0
    }'
