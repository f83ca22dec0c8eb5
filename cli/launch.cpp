// microcuda launch: runs one kernel with no host program. Everything that can be checked is checked before the launch.
#include "cli/check.h"
#include "cli/commands.h"
#include "cli/kernel_argument.h"
#include "libcuda/loader/loader.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/text.h"

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>

namespace microcuda::cli {
namespace {

// The library is opened by path, so that no search order can put another driver in its place.
void *driverSymbol(const char *name) {
    static void *const library = dlopen((libraryDirectory() / "libcuda.so.1").c_str(), RTLD_NOW);
    void *symbol = library ? dlsym(library, name) : nullptr;
    if (!symbol)
        fail(ErrorCode::FileNotFound, "{}; keep bin/ and lib/ side by side", dlerror());
    return symbol;
}

// Two steps, so that cuda.h's macros first turn the name into that of the current revision.
#define DRIVER_SYMBOL(function) reinterpret_cast<decltype(&function)>(driverSymbol(#function))
#define DRIVER(function) DRIVER_SYMBOL(function)

void check(CUresult result, std::string_view action) {
    if (result == CUDA_SUCCESS)
        return;
    const char *text = "unknown error";
    DRIVER(cuGetErrorString)(result, &text);
    fail(ErrorCode::LaunchFailed, "cannot {}: {}", action, text);
}

Dim3 parseShape(std::string_view option, std::string_view text) {
    Dim3 shape = {1, 1, 1};
    size_t axis = 0;
    for (const std::string_view piece : split(text, ',', shape.size())) {
        shape[axis] = parseNumber<uint32_t>(piece).value_or(0);
        if (shape[axis++] == 0)
            fail(ErrorCode::InvalidValue, "{} takes X, X,Y or X,Y,Z, each 1 or more, not '{}'", option, text);
    }
    return shape;
}

std::vector<KernelArgument> parseArguments(const std::vector<std::string> &texts) {
    std::vector<KernelArgument> arguments;
    for (const std::string &text : texts) {
        try {
            arguments.push_back(parseArgument(text));
        } catch (const Error &problem) {
            fail(problem.code, "--param {}: {}", arguments.size(), problem.what());
        }
    }
    return arguments;
}

KernelDescription findKernel(const std::string &file, const std::string &name) {
    const auto module = loader::loadImageFile(file.c_str());
    std::vector<std::string> names;
    for (const KernelDescription &kernel : module->description().kernels) {
        if (kernel.name == name)
            return kernel;
        names.push_back(kernel.name);
    }
    fail(ErrorCode::NotFound, "{} has no kernel named {}; it has {}", file, name,
         names.empty() ? "none" : join(names, ", "));
}

// Only sizes are compared: compilers declare floats and pointers as .b64 or .u64 as they please.
void checkArguments(const KernelDescription &kernel, const std::vector<KernelArgument> &arguments) {
    std::vector<std::string> declared;
    declared.reserve(kernel.parameters.size());
    for (const Parameter &parameter : kernel.parameters)
        declared.push_back(fmt::format(".{} {}", parameter.type, parameter.name));
    if (arguments.size() != declared.size())
        fail(ErrorCode::InvalidValue, "{}({}) takes {} --param, not {}", kernel.name, join(declared, ", "),
             declared.size(), arguments.size());
    for (size_t index = 0; index < arguments.size(); ++index) {
        const auto &[values, isPointer] = arguments[index];
        const size_t size = isPointer ? sizeof(CUdeviceptr) : values.bytes.size();
        if (size != kernel.parameters[index].size)
            fail(ErrorCode::InvalidValue, "--param {}: {} takes {} bytes, but {} gives {}", index, declared[index],
                 kernel.parameters[index].size, isPointer ? "an array's address" : values.type->name, size);
    }
}

// Which arrays are wanted afterwards.
struct Outputs {
    const Array *printed = nullptr;
    size_t printedCount = 0;
    std::vector<std::pair<const Array *, Path>> saved;
};

Outputs chooseOutputs(const LaunchOptions &options, const std::vector<KernelArgument> &arguments) {
    const auto arrayAt = [&](std::string_view option, std::string_view text) {
        const std::optional<size_t> index = parseNumber<size_t>(text);
        if (!index || *index >= arguments.size())
            fail(ErrorCode::InvalidValue, "{} {} names none of the {} --param, which count from 0", option, text,
                 arguments.size());
        if (!arguments[*index].isPointer)
            fail(ErrorCode::InvalidValue, "{} {} names a value that cannot be read back; name an array", option, text);
        return &arguments[*index].values;
    };
    Outputs outputs;
    for (const std::string &text : options.saves) {
        const std::vector<std::string_view> parts = split(text, '=', 2);
        if (parts.size() != 2 || parts[1].empty())
            fail(ErrorCode::InvalidValue, "--save takes N=FILE, not '{}'", text);
        outputs.saved.emplace_back(arrayAt("--save", parts[0]), parts[1]);
    }
    if (options.outputParameter.empty() && options.outputCount < 0 && (arguments.empty() || !outputs.saved.empty()))
        return outputs;
    outputs.printed = arrayAt("--output-param", options.outputParameter.empty() ? "0" : options.outputParameter);
    outputs.printedCount = options.outputCount < 0 ? outputs.printed->size() : options.outputCount;
    if (outputs.printedCount > outputs.printed->size())
        fail(ErrorCode::InvalidValue, "--output-count {} is more than the array's {} values", options.outputCount,
             outputs.printed->size());
    return outputs;
}

// The kernel and its arrays on the device.
class Launch {
public:
    Launch(const LaunchOptions &options, std::vector<KernelArgument> &arguments)
        : options(options), arguments(arguments), grid(parseShape("--grid", options.grid)),
          block(parseShape("--block", options.block)), addresses(arguments.size()) {
        CUcontext context = nullptr;
        CUmodule module = nullptr;
        check(DRIVER(cuInit)(0), "start the driver");
        check(DRIVER(cuDevicePrimaryCtxRetain)(&context, 0), "create a context");
        check(DRIVER(cuCtxSetCurrent)(context), "use the context");
        check(DRIVER(cuModuleLoad)(&module, options.file.c_str()), "load " + options.file);
        check(DRIVER(cuModuleGetFunction)(&function, module, options.kernel.c_str()), "use " + options.kernel);
        check(
            DRIVER(cuFuncSetAttribute)(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, options.sharedBytes),
            fmt::format("give a block {} bytes of dynamic shared memory", options.sharedBytes));
        for (size_t index = 0; index < arguments.size(); ++index) {
            auto &[values, isPointer] = arguments[index];
            if (isPointer && !values.bytes.empty())
                check(DRIVER(cuMemAlloc)(&addresses[index], values.bytes.size()), "allocate an array");
            pointers.push_back(isPointer ? static_cast<void *>(&addresses[index]) : values.bytes.data());
        }
    }

    // Runs the kernel on fresh copies of the arrays, and gives the milliseconds that it took.
    double run() {
        forEachArray([](CUdeviceptr address, std::string &bytes) {
            check(DRIVER(cuMemcpyHtoD)(address, bytes.data(), bytes.size()), "copy an array to the device");
        });
        const auto launch = DRIVER(cuLaunchKernel);
        const auto synchronize = DRIVER(cuCtxSynchronize);
        const auto start = std::chrono::steady_clock::now();
        const CUresult launched = launch(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                         options.sharedBytes, nullptr, pointers.data(), nullptr);
        const CUresult finished = synchronize();
        const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        check(launched,
              fmt::format("launch {} with --grid {} and --block {}", options.kernel, options.grid, options.block));
        check(finished, "finish " + options.kernel);
        return time.count();
    }

    // Also frees the arrays, or the checker would list them.
    void readBack() {
        forEachArray([](CUdeviceptr address, std::string &bytes) {
            check(DRIVER(cuMemcpyDtoH)(bytes.data(), address, bytes.size()), "copy an array from the device");
            check(DRIVER(cuMemFree)(address), "free an array");
        });
    }

private:
    void forEachArray(void (*copy)(CUdeviceptr, std::string &)) {
        for (size_t index = 0; index < arguments.size(); ++index)
            if (addresses[index])
                copy(addresses[index], arguments[index].values.bytes);
    }

    const LaunchOptions &options;
    std::vector<KernelArgument> &arguments;
    Dim3 grid, block;
    CUfunction function = nullptr;
    std::vector<CUdeviceptr> addresses;
    std::vector<void *> pointers;
};

void printTimes(Launch &launch, double first, unsigned runs) {
    std::vector<double> times(runs);
    std::ranges::generate(times, [&] { return launch.run(); });
    std::ranges::sort(times);
    fmt::print(stderr, "first launch {:.3f} ms; of {} more, median {:.3f} ms, least {:.3f} ms, most {:.3f} ms\n", first,
               runs, times[runs / 2], times.front(), times.back());
}

void printValues(const Array &array, size_t count) {
    for (size_t index = 0; index < count; ++index)
        fmt::print("{}{}", index ? "," : "", array.type->format(&array.bytes[index * array.type->size]));
    fmt::print("\n");
}

} // namespace

int launchCommand(const LaunchOptions &options) {
    if (const auto status = options.check ? forkUnderChecker(options.report) : std::nullopt)
        return *status;
    std::vector<KernelArgument> arguments = parseArguments(options.parameters);
    checkArguments(findKernel(options.file, options.kernel), arguments);
    const Outputs outputs = chooseOutputs(options, arguments);

    Launch launch(options, arguments);
    const double first = launch.run();
    if (options.time)
        printTimes(launch, first, options.repeat);
    launch.readBack();

    if (outputs.printed)
        printValues(*outputs.printed, outputs.printedCount);
    for (const auto &[array, path] : outputs.saved)
        writeNpy(path, *array);
    return 0;
}

} // namespace microcuda::cli
