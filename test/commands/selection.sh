#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Choosing components, with the cuda stand-in for a machine that has a GPU.
# shellcheck source=test/commands/common.sh
. "${top_srcdir:?}/test/commands/common.sh"

export LD_LIBRARY_PATH=$top_builddir/test/drivers/cuda/.libs HIP_VISIBLE_DEVICES=-1
no_device=STANDIN_CUDA_DEVICES=0

info 0 && live cuda && silent
info 0 $no_device && live null && silent
shows '.components[] | select(.name == "cuda") | .reason | test("NO_DEVICE")' true
info 0 AGATE_MCA_accelerator=^cuda && live null && silent
info 0 AGATE_MCA_accelerator=null && live null && silent
info 0 AGATE_MCA_accelerator=sim,cuda && live cuda,sim && silent
shows '[.devices[].component] | join(",")' cuda,cuda,sim,sim
info 0 AGATE_MCA_accelerator=cuda,null && live cuda && silent
info 0 AGATE_MCA_accelerator=cuda,null $no_device && live null && silent

# A driver that is there but broken would otherwise go unseen.
info 0 STANDIN_FAIL=cuInit && live null && says "cuda is skipped" "cuInit failed"

info 1 AGATE_MCA_accelerator=cuda $no_device
says "cuda cannot start" CUDA_ERROR_NO_DEVICE AGATE_MCA_accelerator
info 0 AGATE_MCA_accelerator=cuda,sim $no_device && live sim && says "cuda cannot start"
info 1 AGATE_MCA_accelerator=cdua && says 'unknown component "cdua"' "did you mean cuda?"
info 0 AGATE_MCA_accelerator=^CUDA && live null && silent
info 0 AGATE_MCA_accelerator=Sim,CUDA AGATE_MCA_mca_base_param_files=NONE && live cuda,sim && silent
info 1 AGATE_MCA_accelerator=cuda,^sim && says "'^' may only begin the list"

# Open MPI's list can choose a vendor, but never turn Agate off.
info 0 OMPI_MCA_accelerator=cuda && live cuda && silent
shows '.parameters[] | select(.name == "accelerator") | .source' "environment (OMPI_MCA_accelerator)"
info 1 OMPI_MCA_accelerator=cuda $no_device && says "cuda cannot start" OMPI_MCA_accelerator
info 0 OMPI_MCA_accelerator=cuda AGATE_MCA_accelerator=sim && live sim && silent
for list in null ^cuda ^ze,cuda rocm,null null,^cuda agate agate,null theirs sim ','; do
    info 0 OMPI_MCA_accelerator=$list && live cuda && silent
done

info 0 AGATE_MCA_accelerator_base_verbose=component
grep -q "component cuda is live" "$scratch/err" || fail "the selection was not explained"
