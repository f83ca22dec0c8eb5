// Code in a context: module instances and their functions. Libraries and kernels stand for them in every context.
#pragma once

#include "libcuda/core/context.h"
#include "libcuda/core/memory.h"
#include "pack/loaded_module.h"

#include <exception>
#include <map>
#include <optional>
#include <string_view>

namespace microcuda {

class Function;
class Kernel;
class Library;
class Override;

// What cuFuncSetAttribute and cuKernelSetAttribute change.
class FunctionSettings {
public:
    std::optional<int> find(CUfunction_attribute attribute) const;
    void set(const KernelDescription &kernel, CUfunction_attribute attribute, int value);

private:
    std::array<std::atomic<int64_t>, CU_FUNC_ATTRIBUTE_MAX>
        values{}; // 0 until set, and then the value's bits and one more
};

// The variables of a module instance.
class ModuleData {
public:
    // `context` is null for variables that all contexts share.
    ModuleData(const ModuleDescription &module, Context *context);

    std::byte *data() const { return start; }
    // Only managed variables outlive the contexts that used them.
    void resetUnmanaged(const ModuleDescription &module) const;
    // Takes the variables out of the address space. Queued launches may go on using them.
    void withdraw() const;

    Context *const context;

private:
    std::shared_ptr<DeviceMemory> memory;
    std::byte *start = nullptr;
    std::vector<AllocationPtr> variables;
};

class Module final : public ObjectOf<Module, CUmodule> {
public:
    Module(Context &context, std::shared_ptr<LoadedModule> code, std::weak_ptr<Library> library = {},
           std::shared_ptr<const ModuleData> sharedData = {});

    const ModuleDescription &description() const { return code->description(); }
    std::byte *data() const { return variables->data(); }

    // The same object for every lookup of one kernel.
    std::shared_ptr<Function> function(size_t index);

    // Retires `part`, such as a texture reference, with the module.
    void adopt(std::shared_ptr<Object> part);

    const std::shared_ptr<LoadedModule> code;
    const std::weak_ptr<Library> library;

private:
    void onRetire() override;

    const std::shared_ptr<const ModuleData> variables;
    std::mutex mutex;
    bool isUnloaded = false;
    std::map<size_t, std::shared_ptr<Function>> functions;
    std::vector<std::shared_ptr<Object>> parts;
};

class Function final : public ObjectOf<Function, CUfunction> {
public:
    Function(std::shared_ptr<Module> module, size_t index, std::shared_ptr<Kernel> kernel);

    // A launch may name a CUkernel, which stands for its function in `context`.
    static std::shared_ptr<Function> named(CUfunction handle, Context &context);

    int attribute(CUfunction_attribute which) const;
    uint32_t maxThreads() const;
    // How many blocks one multiprocessor holds, by the rules of compute capability 8.9.
    uint32_t occupancy(uint64_t threads, uint64_t dynamicSharedBytes) const;

    // May compile, so it runs on the application's thread.
    const KernelCode &codeFor(Dim3 block);

    const std::shared_ptr<Module> module;
    const size_t index;
    const KernelDescription &description;
    const std::shared_ptr<Kernel> kernel;         // null unless the module is a library's
    const std::shared_ptr<const Override> native; // runs in the kernel's place, if there is one
    FunctionSettings settings;
    std::atomic<bool> wasBrief = false; // its latest launch

    // What the calls that cuLaunchKernel superseded have set.
    struct Staged {
        std::mutex mutex;
        Dim3 block = {1, 1, 1};
        uint32_t sharedBytes = 0;
        size_t parameterBytes = 0;
        std::vector<std::byte> parameters;
    } staged;

private:
    using Variants = std::map<Dim3, const KernelCode *>;

    std::mutex mutex;
    Variants variants;
    std::atomic<const Variants::value_type *> latest = nullptr; // which a launch tries without the lock
};

class Kernel final : public ObjectOf<Kernel, CUkernel> {
public:
    Kernel(std::weak_ptr<Library> library, std::shared_ptr<LoadedModule> code, size_t index)
        : library(std::move(library)), code(std::move(code)), index(index) {}

    const KernelDescription &description() const { return code->description().kernels[index]; }
    int attribute(CUfunction_attribute which) const;
    std::shared_ptr<Function> functionIn(Context &context) const;

    const std::weak_ptr<Library> library;
    const std::shared_ptr<LoadedModule> code;
    const size_t index;
    FunctionSettings settings;
};

class Library final : public ObjectOf<Library, CUlibrary> {
public:
    // NVIDIA's driver loads lazily, so a library with bad PTX loads and each use of it reports the `failure`.
    Library(std::shared_ptr<LoadedModule> code, std::exception_ptr failure);

    const LoadedModule &loaded() const;
    const ModuleDescription &description() const { return loaded().description(); }
    std::shared_ptr<Kernel> kernel(size_t index);
    std::shared_ptr<Module> moduleIn(Context &context);
    size_t kernelCount() const { return code ? code->description().kernels.size() : 0; }

    // A managed variable is the same in every context. A module's variables lie together, so if it has one, the
    // contexts share them all. Otherwise this is null.
    const std::shared_ptr<const ModuleData> sharedData;

private:
    void onRetire() override;

    const std::shared_ptr<LoadedModule> code;
    const std::exception_ptr failure;
    std::mutex mutex;
    bool isUnloaded = false;
    std::map<size_t, std::shared_ptr<Kernel>> kernels;
    std::map<uint64_t, std::shared_ptr<Module>> modules; // by Context::id()
};

// Rejects a name that no kernel has, and fails for a kernel that we cannot run.
size_t findKernel(const LoadedModule &module, std::string_view name);

// Null if there is none of that name.
const VariableDescription *findVariable(const ModuleDescription &module, std::string_view name);

} // namespace microcuda
