#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Plugins that are broken, or in the wrong place.
# shellcheck source=test/commands/common.sh
. "${top_srcdir:?}/test/commands/common.sh"

export AGATE_MCA_mca_base_component_path=$scratch/plugins
plugin=$scratch/plugins/agate_accelerator_extra.so
mkdir "$scratch/plugins"

# build FIELDS [DECLARATIONS]
build() {
    ${CC:-cc} -shared -fPIC -w -I"$top_srcdir/opal/include" -o "$plugin" -x c - <<SOURCE
#include <agate/component.h>
${2:-}
AGATE_COMPONENT(extra) = {AGATE_COMPONENT_HEADER, .name = "extra", $1};
SOURCE
}

# The job goes on without it, unless it was asked for.
refused() {
    info 1 AGATE_MCA_accelerator=extra && says "$plugin" "$1"
    info 0 AGATE_MCA_accelerator=^cuda,rocm,ze && live null && says "$plugin" "$1"
    info 0 AGATE_MCA_accelerator=sim && silent
}

build ""
info 0 AGATE_MCA_accelerator=extra && live extra && silent
cp "$plugin" "$scratch/whole"
for size in 0 3 40 100 1000 5000 $(($(stat -c %s "$plugin") - 1)); do
    head -c "$size" "$scratch/whole" >"$plugin"
    refused truncated
done
echo "not a library, though long enough to hold the header that one would begin with" >"$plugin"
refused "not a shared library"
cp "$top_builddir/components/null/.libs/agate_accelerator_null.so" "$plugin"
refused "does not export agate_accelerator_extra_component"
build ".abi = 99"
refused "ABI 99"
build ".struct_size = 8"
refused AGATE_COMPONENT_HEADER
build '.name = "other"'
refused 'calls it "other"'
start='static agate_status_t start(int *count) { return nowhere(count); }'
ops='static const agate_component_ops_t ops = {.start = start};'
build ".ops = &ops" "$start $ops"
refused "undefined symbol: nowhere"
build ".ops = &ops" "static int nowhere(int *count) { return 0; } $start $ops"
refused "lacks device_describe"

# A table from an older release is shorter, and what lies beyond it is not ours to read.
build ".ops = &ops, .ops_size = 2 * sizeof(void *)" \
    "static const agate_component_ops_t ops = {.start = (void *) 1};"
info 0 AGATE_MCA_accelerator=extra && live extra && silent

# A name with capitals is matched in any case too.
echo '#include <agate/component.h>
AGATE_COMPONENT(MyGpu) = {AGATE_COMPONENT_HEADER, .name = "MyGpu"};' |
    ${CC:-cc} -shared -fPIC -I"$top_srcdir/opal/include" -o "${plugin/%extra.so/MyGpu.so}" -x c -
for name in MyGpu mygpu MYGPU; do
    info 0 AGATE_MCA_accelerator=$name && live mygpu && silent
done

cd "$scratch/plugins"
for path in "" : "$scratch:"; do
    info 1 "AGATE_MCA_mca_base_component_path=$path" AGATE_MCA_accelerator=extra
    says 'unknown component "extra"'
done
info 1 AGATE_MCA_mca_base_component_path=. && says "never loaded from the working directory"
info 0 "AGATE_MCA_mca_base_component_path=$scratch/absent" AGATE_MCA_accelerator=sim
says "cannot search $scratch/absent"
