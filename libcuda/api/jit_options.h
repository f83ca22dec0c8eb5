// The options of a load or a link. None of them changes our code, so they are checked, and the outputs filled in.
#pragma once

#include "libcuda/core/cuda_api.h"
#include "support/error.h"

#include <cstdint>
#include <string_view>

namespace microcuda::api {

class JitOptions {
public:
    // Outputs go into `values`, so it must outlive this object.
    JitOptions(unsigned count, const CUjit_option *keys, void **values);

    // Runs `step`, and reports how long it took and the message of any Error, which it passes on.
    template <class Step>
    void run(const Step &step) const {
        const uint64_t begun = now();
        try {
            step();
        } catch (const Error &error) {
            report(error.what(), begun);
            throw;
        }
        report("", begun);
    }

private:
    struct Log {
        void write(std::string_view text) const;

        char *buffer = nullptr;
        size_t capacity = 0;
        void **written = nullptr;
    };

    static uint64_t now();
    void report(std::string_view error, uint64_t begun) const;

    Log infoLog, errorLog;
    void **wallTime = nullptr;
};

} // namespace microcuda::api
