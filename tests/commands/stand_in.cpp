// A stand-in for libcuda and NVRTC whose GPUs are the CPU's kernels, and which fails on request.
//
// STAND_IN_FOLDER: its file `log` gets a line for each context that is made, with the GPU and the
//   parent process, and `compilations` a byte for each cubin. Other files get a number a line:
//   `uploads` the size of each upload, `peaks` the bytes in use after each allocation, `searches`
//   the clusters of each round of the tree builder, and `hits` the percentage of each wave's
//   counted reads of the tree that went to pages on the GPU.
// STAND_IN_FAULTS: CALL=CODE or CALL=hang, separated by spaces. Each fires once in the whole job,
//   or always with a * after it. CALL@N fires on GPU N alone.
// STAND_IN_GPUS, STAND_IN_DRIVER, STAND_IN_FREE, STAND_IN_LARGEST: the GPUs, the driver's version,
//   its memory in bytes, and the largest allocation that works.
// STAND_IN_ARCHITECTURE: 90 for sm_90. STAND_IN_NVRTC_MINOR: NVRTC is 13.this, or 12.this under a
//   name that ends in 12.
// STAND_IN_WARPS: waves run the GPU's own kernels, slowly, in `stand_in_warps.cpp`.
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// With the features that only a GPU has.
#define SCENE_FEATURES (~0ull)
#define ENTRY_POINTS raytrace_kernels_portable
#include "entry_cpu.cpp"

namespace {
#include "build/collapse.h"
#include "build/keys.h"
#include "build/records.h"
#include "build/sort.h"
#include "page_cache.h"
} // namespace

static int current_gpu = -1;

static long env_or(const char* name, long fallback) {
    return getenv(name) ? atol(getenv(name)) : fallback;
}

static int open_in_folder(const char* name, int flags) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("STAND_IN_FOLDER"), name);
    return open(path, O_WRONLY | O_CREAT | flags, 0644);
}

static int injected_error(const char* call) {
    char list[1024], on_this_gpu[128], marker[32], *rest;
    snprintf(list, sizeof list, "%s", getenv("STAND_IN_FAULTS") ? getenv("STAND_IN_FAULTS") : "");
    snprintf(on_this_gpu, sizeof on_this_gpu, "%s@%d", call, current_gpu);
    for (char* entry = strtok_r(list, " ", &rest); entry; entry = strtok_r(0, " ", &rest)) {
        char* action = strchr(entry, '=');
        *action++ = 0;
        if (strcmp(entry, call) && strcmp(entry, on_this_gpu)) continue;
        snprintf(marker, sizeof marker, "struck-%d", (int)(entry - list));
        if (!strchr(action, '*') && open_in_folder(marker, O_EXCL) < 0) continue;
        while (!strncmp(action, "hang", 4)) pause();
        return atoi(action);
    }
    return 0;
}

// Of a list in CUDA_VISIBLE_DEVICES only the first entry counts.
static bool sees_one_gpu() { return getenv("CUDA_VISIBLE_DEVICES"); }

// Defines a call that does its work unless a fault is injected.
#define CALL(name, parameters, ...)                                                                \
    extern "C" int name parameters {                                                               \
        if (int code = injected_error(#name)) return code;                                         \
        __VA_ARGS__;                                                                               \
        return 0;                                                                                  \
    }

static void log_context(int gpu) {
    dprintf(open_in_folder("log", O_APPEND), "%d %d\n", gpu, (int)getppid());
}

static void log_number(const char* name, long number) {
    int file = open_in_folder(name, O_APPEND);
    dprintf(file, "%ld\n", number);
    close(file);
}

static long allocated_bytes = 0;

static long free_bytes() { return env_or("STAND_IN_FREE", 1L << 34) - __atomic_load_n(&allocated_bytes, __ATOMIC_SEQ_CST); }

static void count_allocation(void* address, long sign) {
    __atomic_add_fetch(&allocated_bytes, sign * (long)malloc_usable_size(address), __ATOMIC_SEQ_CST);
}

// A GPU's fresh memory is not zeros.
static void* allocate(long size) {
    void* address = memset(aligned_alloc(256, (size + 255) & -256), 0xa5, size);
    count_allocation(address, 1);
    log_number("peaks", allocated_bytes);
    return address;
}

static bool is_probe(const Wave& wave) { return wave.task_count == 144; }

static bool has_rendered_lease = false;

// Copies, and flips a bit of a block larger than the counters of waves if `fault` is injected.
static void copy(void* to, const void* from, size_t size, const char* fault) {
    memcpy(to, from, size);
    if (fault && size > 9 * sizeof(WaveCounters) && injected_error(fault)) ((char*)to)[size - 1] ^= 1;
}

static int nvrtc_major() {
    Dl_info library;
    dladdr((void*)nvrtc_major, &library);
    return strstr(library.dli_fname, ".so.12") ? 12 : 13;
}

static int device_attribute(int attribute) {
    const int MAJOR = 75, MINOR = 76, architecture = env_or("STAND_IN_ARCHITECTURE", 90);
    return attribute == MAJOR ? architecture / 10 : attribute == MINOR ? architecture % 10 : 4;
}

static void stand_in_checksum(const ChecksumRanges& all) {
    for (uint i = 0; i < all.range_count; i++)
        all.sums[i] += raytrace_kernels_portable.checksum(all.ranges[i].words, all.ranges[i].count, all.ranges[i].first_index, 0);
}

static void render_new_paths(const Wave& wave) {
    if (wave.training.vertices) {
        trace_training_paths(wave.scene, wave.sampling, wave.training, wave.first_new_path, wave.new_paths);
        // The fault "training" makes the GPU find other light than the CPU.
        for (uint path = wave.first_new_path; path < wave.first_new_path + wave.new_paths; path++)
            wave.training.vertices[path * TRAINING_VERTICES + 1].direct += injected_error("training");
        return;
    }
    RayCounts counts = {};
    // The fault "flip-memory" changes a bit of the scene that no kernel reads, after the probe.
    if (!is_probe(wave) && injected_error("flip-memory")) ((Material*)wave.scene.materials)->flags ^= 1 << 30;
    // The fault "flip-page" does so in the last word of the page cache's slots.
    if (!is_probe(wave) && injected_error("flip-page")) ((u64*)wave.scene.page_offsets)[-1] ^= 1;
    has_rendered_lease |= !is_probe(wave);
    const KernelTask *task = wave.tasks, *last = task + wave.task_count - 1;
    for (uint path = wave.first_new_path; path < wave.first_new_path + wave.new_paths; path++) {
        while (task < last && task[1].first_path <= path) task++;
        if ((path - task->first_path) % task->paths_per_pixel) continue;
        uint index = (path - task->first_path) / task->paths_per_pixel;
        u64* sums = wave.sums + (u64)(task->first_pixel + index) * wave.sampling.channels;
        render_pixels(wave.scene, wave.sampling, wave.guides, task, 1, task->first_pixel + index,
                      task->paths_per_pixel, sums, counts);
        // The fault "arithmetic" makes the GPU return a wrong sum.
        if (index == 0 && injected_error("arithmetic")) sums[0]++;
    }
}

// Adds the counted reads of the tree's pages, and of those among them that are on the GPU.
static void add_reads(const Scene& scene, long sign, long& all, long& resident) {
    u64 end = (u64)scene.page_offsets, slots = scene.pinned_pages * PAGE_WAYS;
    u64 bytes = scene.triangles_start * SECTION_ALIGNMENT + scene.triangle_count * sizeof(Triangle);
    for (u64 page = 0; (scene.features & FEATURE_PAGES) && page < bytes / PAGE_BYTES; page++) {
        u64 address = scene.page_offsets[page] + page * PAGE_BYTES;
        all += sign * scene.page_uses[page];
        if (end - slots * PAGE_SLOT_BYTES <= address && address < end) resident += sign * scene.page_uses[page];
    }
}

// Does the work of all the kernels of a wave, and counts every read of a page.
static void render_wave(Wave wave) {
    long all = 0, resident = 0;
    wave.scene.features |= FEATURE_PAGE_COUNTS;
    wave.scene.counting_threads = 1;
    add_reads(wave.scene, -1, all, resident);
    render_new_paths(wave);
    add_reads(wave.scene, 1, all, resident);
    if (all > 0) log_number("hits", 100 * resident / all);
}

template <typename Argument> static void before_launch(const char*, const Argument&) {}

static void before_launch(const char* name, const Merge& round) {
    if (!strcmp(name, "find_nearest")) log_number("searches", round.count);
}

// The fault "cull-more" leaves a sound triangle out of the tree.
static void before_launch(const char*, const Cull& cull) {
    if (injected_error("cull-more")) cull.culled[0] = 1;
}

// The fault "flip-training" changes a bit of the sums of a round of training.
static void before_launch(const char*, const Training& training) {
    if (injected_error("flip-training")) training.cell_sums->reflected ^= 1;
}

typedef void (*Kernel)(void* argument);

// A GPU's threads run in no order, so even GPUs count upward and odd ones downward.
static Kernel find_kernel(const char* wanted) {
#define SKIP(name, Argument)
#define FOR_EACH_INDEX(name, Argument)                                                             \
    if (!strcmp(wanted, #name))                                                                    \
        return [](void* bytes) {                                                                   \
            const Argument& argument = *(Argument*)bytes;                                          \
            before_launch(#name, argument);                                                        \
            for (uint i = 0; i < argument.count; i++)                                              \
                name##_at(argument, current_gpu % 2 ? argument.count - 1 - i : i);                 \
        };
    LIST_BuildKernels(SKIP, FOR_EACH_INDEX) LIST_RenderKernels(SKIP, FOR_EACH_INDEX)
    // Of a wave's kernels this one runs while no page moves.
    if (!strncmp(wanted, "shade", 5)) return [](void* wave) { render_wave(*(Wave*)wave); };
    if (!strcmp(wanted, "checksum")) return [](void* all) { stand_in_checksum(*(ChecksumRanges*)all); };
    return [](void*) {};
}

bool launch_in_warps(const char* name, unsigned blocks, unsigned threads, const void* wave);

// Of the last program that this process has compiled.
static bool is_shade_empty = false;

static void note_compilation(int count, char** options) {
    dprintf(open_in_folder("compilations", O_APPEND), ".");
    is_shade_empty = false;
    while (count--) is_shade_empty |= !strcmp(options[count], "-DSHADES_ONLY_GUIDED");
}

static void launch(const char* name, uint blocks, uint threads, void* argument) {
    if (getenv("STAND_IN_WARPS") && is_shade_empty && !strcmp(name, "shade")) return;
    if (!getenv("STAND_IN_WARPS") || !launch_in_warps(name, blocks, threads, argument)) find_kernel(name)(argument);
}

// clang-format off
CALL(cuInit, (uint))
CALL(cuDriverGetVersion, (int* version), *version = env_or("STAND_IN_DRIVER", 13000))
CALL(cuDeviceGetCount, (int* count), *count = sees_one_gpu() ? 1 : env_or("STAND_IN_GPUS", 1))
CALL(cuDeviceGet, (int* gpu, int ordinal), *gpu = current_gpu = env_or("CUDA_VISIBLE_DEVICES", ordinal))
CALL(cuDeviceGetName, (char* name, int, int), strcpy(name, "Stand-in"))
CALL(cuDeviceGetUuid_v2, (char* uuid, int gpu), memset(uuid, 0x11 * gpu, 16))
CALL(cuDeviceGetAttribute, (int* value, int attribute, int), *value = device_attribute(attribute))
CALL(cuDevicePrimaryCtxSetFlags_v2, (int, uint))
CALL(cuDevicePrimaryCtxRetain, (void**, int gpu), log_context(gpu))
CALL(cuDevicePrimaryCtxRelease_v2, (int))
CALL(cuCtxSetCurrent, (void*))
CALL(cuMemGetInfo_v2, (size_t* free, size_t* total), *free = *total = free_bytes())
CALL(cuMemAlloc_v2, (void** address, long size), if (size > env_or("STAND_IN_LARGEST", free_bytes())) return 2; *address = allocate(size))
CALL(cuMemFree_v2, (void* address), count_allocation(address, -1); free(address))
CALL(cuMemHostRegister_v2, (void*, size_t, uint))
CALL(cuMemHostUnregister, (void*))
CALL(cuMemHostGetDevicePointer_v2, (void** address, void* bytes, uint), *address = bytes)
CALL(cuMemcpyDtoD_v2, (void* to, void* from, size_t size), memcpy(to, from, size))
CALL(cuMemcpyHtoD_v2, (void* to, void* from, size_t size), copy(to, from, size, "flip-upload"); log_number("uploads", size))
CALL(cuMemcpyHtoDAsync_v2, (void* to, void* from, size_t size), copy(to, from, size, "flip-tasks"))
CALL(cuMemcpyDtoHAsync_v2, (void* to, void* from, size_t size), copy(to, from, size, has_rendered_lease ? "flip-download" : 0))
CALL(cuMemsetD8Async, (void* to, unsigned char byte, size_t size), memset(to, byte, size))
CALL(cuStreamCreate, (void**, uint))
CALL(cuEventCreate, (void**, uint))
CALL(cuEventRecord, (void*, void*))
CALL(cuStreamWaitEvent, (void*, void*, uint))
CALL(cuStreamSynchronize, (void*))
CALL(cuModuleLoadData, (void**, void*))
CALL(cuModuleGetFunction, (char** kernel, void*, char* name), *kernel = strdup(name))
CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int* blocks), *blocks = 1)
CALL(cuLaunchKernel, (char* kernel, uint blocks, uint, uint, uint threads, uint, uint, uint, void*, void** arguments), launch(kernel, blocks, threads, *arguments))
CALL(nvrtcVersion, (int* major, int* minor), *major = nvrtc_major(), *minor = env_or("STAND_IN_NVRTC_MINOR", 0))
CALL(nvrtcGetNumSupportedArchs, (int* count), *count = 2)
CALL(nvrtcGetSupportedArchs, (int* list), list[0] = nvrtc_major() == 12 ? 70 : 75, list[1] = 90)
CALL(nvrtcCreateProgram, ())
CALL(nvrtcCompileProgram, (void*, int count, char** options), note_compilation(count, options))
CALL(nvrtcGetCUBINSize, (void*, size_t* size), *size = 4)
CALL(nvrtcGetCUBIN, ())
CALL(nvrtcDestroyProgram, ())
