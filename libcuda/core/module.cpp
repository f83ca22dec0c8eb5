#include "libcuda/core/module.h"

#include "libcuda/core/device.h"
#include "libcuda/core/override.h"
#include "libcuda/loader/loader.h"
#include "support/error.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace microcuda {
namespace {

// There are no registers to run out of. This is as many as leave a multiprocessor's occupancy whole.
constexpr uint32_t nominalRegisters = 32;

uint32_t maxThreadsOf(const KernelDescription &kernel) {
    return kernel.maxThreads != 0 ? std::min(kernel.maxThreads, device::maxThreadsPerBlock)
                                  : device::maxThreadsPerBlock;
}

int constantBytes(const ModuleDescription &module) {
    uint64_t bytes = 0;
    for (const VariableDescription &variable : module.variables)
        bytes += variable.space == VariableSpace::Constant ? variable.size : 0;
    return static_cast<int>(bytes);
}

int64_t initialAttribute(const ModuleDescription &module, const KernelDescription &kernel, CUfunction_attribute which) {
    switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return maxThreadsOf(kernel);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
        return kernel.staticSharedBytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
        return constantBytes(module);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        return kernel.declaredLocalBytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return kernel.maxRegisters != 0 ? std::min(kernel.maxRegisters, nominalRegisters) : nominalRegisters;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        return module.architecture;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return device::capability;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return device::sharedBytesPerBlock - std::min(kernel.staticSharedBytes, device::sharedBytesPerBlock);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return CU_SHAREDMEM_CARVEOUT_DEFAULT;
    default:
        return 0;
    }
}

bool hasManagedVariables(const ModuleDescription &module) {
    return std::ranges::count(module.variables, VariableSpace::Managed, &VariableDescription::space) != 0;
}

// Writes to `data` the first contents of an area that lives at `home`.
void initialize(std::byte *data, const std::byte *home, const ModuleDescription &module) {
    for (const VariableDescription &variable : module.variables)
        std::ranges::copy(std::as_bytes(std::span(variable.initialBytes)), data + variable.offset);
    for (const DataRelocation &relocation : module.relocations) {
        const uint64_t value = (addressOf(home) + relocation.target) >> relocation.shift;
        std::memcpy(data + relocation.offset, &value, relocation.size);
    }
}

} // namespace

std::optional<int> FunctionSettings::find(CUfunction_attribute attribute) const {
    require(attribute >= 0 && attribute < CU_FUNC_ATTRIBUTE_MAX);
    const int64_t value = values[attribute].load(std::memory_order_relaxed);
    return value != 0 ? std::optional(static_cast<int>(value)) : std::nullopt;
}

void FunctionSettings::set(const KernelDescription &kernel, CUfunction_attribute attribute, int value) {
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        require(value >= 0 && int64_t{value} + kernel.staticSharedBytes <= device::optInSharedBytesPerBlock);
        break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        require(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
        break;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        require(value >= 0 && value <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
        break;
    default:
        require(attribute >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH && attribute < CU_FUNC_ATTRIBUTE_MAX);
        require(value == 0 || value == 1);
    }
    values[attribute] = (int64_t{1} << 32) | static_cast<uint32_t>(value);
}

ModuleData::ModuleData(const ModuleDescription &module, Context *context) : context(context) {
    if (module.dataBytes == 0)
        return;
    const size_t slack = module.dataAlignment > cpu::allocationAlignment ? module.dataAlignment : 0;
    memory = std::make_shared<DeviceMemory>(module.dataBytes + slack);
    const size_t skipped = slack != 0 ? -addressOf(memory->data()) % slack : 0;
    start = memory->data() + skipped;
    initialize(data(), data(), module);

    for (const VariableDescription &variable : module.variables) {
        if (variable.size == 0)
            continue;
        const bool isManaged = variable.space == VariableSpace::Managed;
        const AllocationPtr allocation = describeAllocation(
            Allocation::Origin::Variable, isManaged ? Allocation::Residence::Managed : Allocation::Residence::Device,
            context, memory);
        allocation->start += skipped + variable.offset;
        allocation->size = variable.size;
        addAllocation(variables.emplace_back(allocation));
    }
}

void ModuleData::resetUnmanaged(const ModuleDescription &module) const {
    std::vector<std::byte> fresh(module.dataBytes);
    initialize(fresh.data(), data(), module);
    for (const VariableDescription &variable : module.variables)
        if (variable.space != VariableSpace::Managed)
            std::ranges::copy(std::span(fresh).subspan(variable.offset, variable.size), data() + variable.offset);
}

void ModuleData::withdraw() const {
    for (const AllocationPtr &variable : variables)
        removeAllocation(*variable);
}

Module::Module(Context &context, std::shared_ptr<LoadedModule> code, std::weak_ptr<Library> library,
               std::shared_ptr<const ModuleData> sharedData)
    : ObjectOf(&context), code(std::move(code)), library(std::move(library)),
      variables(sharedData ? std::move(sharedData) : std::make_shared<ModuleData>(description(), &context)) {}

std::shared_ptr<Function> Module::function(size_t index) {
    const std::shared_ptr<Library> owner = library.lock();
    std::shared_ptr<Kernel> kernel = owner ? owner->kernel(index) : nullptr;
    const std::scoped_lock guard(mutex);
    require(!isUnloaded, CUDA_ERROR_INVALID_HANDLE);
    if (const auto found = functions.find(index); found != functions.end())
        return found->second;
    std::shared_ptr<Function> function = Function::create(shared(), index, std::move(kernel));
    parts.push_back(function);
    return functions[index] = function;
}

void Module::adopt(std::shared_ptr<Object> part) {
    const std::scoped_lock guard(mutex);
    if (isUnloaded)
        part->retire();
    else
        parts.push_back(std::move(part));
}

void Module::onRetire() {
    const std::scoped_lock guard(mutex);
    isUnloaded = true;
    for (const std::shared_ptr<Object> &part : std::exchange(parts, {}))
        part->retire();
    if (variables->context)
        variables->withdraw();
    functions.clear();
}

Function::Function(std::shared_ptr<Module> module, size_t index, std::shared_ptr<Kernel> kernel)
    : ObjectOf(module->context), module(std::move(module)), index(index),
      description(this->module->description().kernels[index]), kernel(std::move(kernel)),
      native(Override::find(*this->module->code, description)) {}

std::shared_ptr<Function> Function::named(CUfunction handle, Context &context) {
    if (std::shared_ptr<Function> function = find(handle))
        return function;
    const std::shared_ptr<Kernel> kernel = Kernel::get(reinterpret_cast<CUkernel>(handle));
    return kernel->functionIn(context);
}

int Function::attribute(CUfunction_attribute which) const {
    if (const std::optional<int> value = settings.find(which))
        return *value;
    return kernel ? kernel->attribute(which)
                  : static_cast<int>(initialAttribute(module->description(), description, which));
}

uint32_t Function::maxThreads() const { return maxThreadsOf(description); }

uint32_t Function::occupancy(uint64_t threads, uint64_t dynamicSharedBytes) const {
    constexpr size_t sharedUnit = 128;
    if (threads > maxThreads() ||
        dynamicSharedBytes > static_cast<uint64_t>(attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)))
        return 0;
    const size_t sharedBytes = cpu::roundUp(
        description.staticSharedBytes + dynamicSharedBytes + device::reservedSharedBytesPerBlock, sharedUnit);
    return std::min<size_t>({device::blocksPerMultiprocessor, device::sharedBytesPerMultiprocessor / sharedBytes,
                             device::threadsPerMultiprocessor / cpu::roundUp(threads, McWarpSize)});
}

const KernelCode &Function::codeFor(Dim3 block) {
    const Variants::value_type *variant = latest.load(std::memory_order_acquire);
    if (variant && variant->first == block)
        return *variant->second;

    const std::scoped_lock guard(mutex);
    auto found = variants.find(block);
    if (found == variants.end())
        found = variants.emplace(block, &module->code->code(index, block)).first;
    latest.store(&*found, std::memory_order_release);
    return *found->second;
}

int Kernel::attribute(CUfunction_attribute which) const {
    const std::optional<int> value = settings.find(which);
    return value ? *value : static_cast<int>(initialAttribute(code->description(), description(), which));
}

std::shared_ptr<Function> Kernel::functionIn(Context &context) const {
    const std::shared_ptr<Library> owner = library.lock();
    require(owner, CUDA_ERROR_INVALID_HANDLE);
    return owner->moduleIn(context)->function(index);
}

Library::Library(std::shared_ptr<LoadedModule> code, std::exception_ptr failure)
    : sharedData(code && hasManagedVariables(code->description())
                     ? std::make_shared<ModuleData>(code->description(), nullptr)
                     : nullptr),
      code(std::move(code)), failure(std::move(failure)) {}

const LoadedModule &Library::loaded() const {
    if (failure)
        std::rethrow_exception(failure);
    return *code;
}

std::shared_ptr<Kernel> Library::kernel(size_t index) {
    const std::scoped_lock guard(mutex);
    require(!isUnloaded, CUDA_ERROR_INVALID_HANDLE);
    std::shared_ptr<Kernel> &kernel = kernels[index];
    if (!kernel)
        kernel = Kernel::create(shared(), code, index);
    return kernel;
}

std::shared_ptr<Module> Library::moduleIn(Context &context) {
    (void)description();
    const std::scoped_lock guard(mutex);
    require(!isUnloaded, CUDA_ERROR_INVALID_HANDLE);
    if (const auto found = modules.find(context.id()); found != modules.end())
        return found->second;
    const size_t ended = std::erase_if(modules, [](const auto &old) { return old.second->context->id() != old.first; });
    if (sharedData && ended != 0 && modules.empty())
        sharedData->resetUnmanaged(description());
    return modules.emplace(context.id(), Module::create(context, code, shared(), sharedData)).first->second;
}

void Library::onRetire() {
    const std::scoped_lock guard(mutex);
    isUnloaded = true;
    for (const auto &[id, module] : std::exchange(modules, {}))
        module->retire();
    for (const auto &[index, kernel] : std::exchange(kernels, {}))
        if (kernel)
            kernel->retire();
    if (sharedData)
        sharedData->withdraw();
}

const VariableDescription *findVariable(const ModuleDescription &module, std::string_view name) {
    const auto found = std::ranges::find(module.variables, name, &VariableDescription::name);
    return found != module.variables.end() ? &*found : nullptr;
}

size_t findKernel(const LoadedModule &module, std::string_view name) {
    const std::optional<size_t> index = loader::indexOfKernel(module, name);
    require(index.has_value(), CUDA_ERROR_NOT_FOUND);
    if (const std::string &cause = module.description().kernels[*index].unsupported; !cause.empty())
        fail(ErrorCode::NotSupported, "kernel {} cannot run: {}", name, cause);
    return *index;
}

} // namespace microcuda
