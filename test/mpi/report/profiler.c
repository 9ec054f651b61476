/* SPDX-License-Identifier: BSD-3-Clause */
/* A profiler that prints its ranges. It takes NVTX's numbers from NVIDIA's header, if that is here.
 */
#include <stdio.h>
#include <stdlib.h>

int roctxRangePushA(const char *name);
int roctxRangePop(void);
void roctxMarkA(const char *name);

static _Thread_local int depth;

int roctxRangePushA(const char *name)
{
    fprintf(stderr, "range %d %s\n", depth, name);
    return depth++;
}

int roctxRangePop(void)
{
    if (depth == 0) {
        abort();
    }
    return --depth;
}

void roctxMarkA(const char *name)
{
    fprintf(stderr, "mark %s\n", name);
}

#if __has_include(<nvtx3/nvToolsExt.h>)
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    if (callbacks->struct_size < sizeof *callbacks ||
        !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) ||
        size < NVTX_CBID_CORE_SIZE) {
        abort();
    }
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer) roctxRangePushA;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer) roctxRangePop;
    *table[NVTX_CBID_CORE_MarkA] = (NvtxFunctionPointer) roctxMarkA;
    return 1;
}
#endif
