#include "libcuda/api/jit_options.h"

#include "libcuda/core/device.h"
#include "libcuda/cpu/spin.h"

#include <algorithm>
#include <cstring>

namespace microcuda::api {

JitOptions::JitOptions(unsigned count, const CUjit_option *keys, void **values) {
    require(count == 0 || (keys && values));
    for (unsigned index = 0; index < count; ++index) {
        const CUjit_option key = keys[index];
        const auto number = static_cast<unsigned>(addressOf(values[index]));
        Log &log = key == CU_JIT_INFO_LOG_BUFFER || key == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES ? infoLog : errorLog;
        switch (key) {
        case CU_JIT_INFO_LOG_BUFFER:
        case CU_JIT_ERROR_LOG_BUFFER:
            log.buffer = static_cast<char *>(values[index]);
            break;
        case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES:
        case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES:
            log.capacity = number;
            log.written = &values[index];
            break;
        case CU_JIT_WALL_TIME:
            wallTime = &values[index];
            break;
        case CU_JIT_TARGET: // machine code runs only on its own generation
            require(number >= CU_TARGET_COMPUTE_30, CUDA_ERROR_INVALID_IMAGE);
            require(number >= CU_TARGET_COMPUTE_80 && number <= device::capability, CUDA_ERROR_INVALID_SOURCE);
            break;
        case CU_JIT_CACHE_MODE:
            require(number <= CU_JIT_CACHE_OPTION_CA);
            break;
        case CU_JIT_GLOBAL_SYMBOL_COUNT:
            if (number != 0)
                fail(ErrorCode::NotSupported,
                     "CU_JIT_GLOBAL_SYMBOL_NAMES is not supported; define the variables in the module");
            break;
        default:
            require(key < CU_JIT_NUM_OPTIONS);
        }
    }
    for (const Log &log : {infoLog, errorLog})
        require((log.buffer != nullptr) == (log.capacity != 0));
}

uint64_t JitOptions::now() { return cpu::nanoseconds(); }

void JitOptions::report(std::string_view error, uint64_t begun) const {
    infoLog.write("");
    errorLog.write(error);
    const float milliseconds = static_cast<float>(now() - begun) / 1e6F;
    if (wallTime)
        std::memcpy(static_cast<void *>(wallTime), &milliseconds, sizeof milliseconds);
}

// The length that NVIDIA's driver reports counts the NUL only of a log that was cut short.
void JitOptions::Log::write(std::string_view text) const {
    if (!buffer)
        return;
    buffer[text.copy(buffer, capacity - 1)] = '\0';
    *written = pointerTo(std::min(text.size(), capacity));
}

} // namespace microcuda::api
