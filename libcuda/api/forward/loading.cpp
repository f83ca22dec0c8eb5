// Every way of loading code. With a pack, the vendor's driver gets the sealed code and never sees the program's image.
// Without one it gets the image, which we may record.
#include "libcuda/api/forward/origins.h"
#include "libcuda/loader/loader.h"
#include "libcuda/loader/sealed_mode.h"
#include "libcuda/nvidia/sealed_code.h"
#include "pack/image.h"
#include "support/error.h"

#include <mutex>

namespace microcuda::api::forward {
namespace {

struct Options {
    // Runs `step`, and copies the message of any Error into the error log.
    template <class Step>
    decltype(auto) run(const Step &step) const try {
        return step();
    } catch (const Error &error) {
        void **buffer = find(CU_JIT_ERROR_LOG_BUFFER), **size = find(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
        if (const unsigned capacity = size ? addressOf(*size) : 0; buffer && *buffer && capacity != 0) {
            auto *text = static_cast<char *>(*buffer);
            const size_t length = std::string_view(error.what()).copy(text, capacity - 1);
            text[length] = '\0';
            *size = pointerTo(length);
        }
        throw;
    }

    void **find(CUjit_option key) const {
        for (unsigned index = 0; keys && values && index < count; ++index)
            if (keys[index] == key)
                return &values[index];
        return nullptr;
    }

    unsigned count = 0;
    CUjit_option *keys = nullptr;
    void **values = nullptr;
};

// With a pack the vendor's link state stays empty, and serves as a handle.
struct Link {
    Options options;
    std::vector<std::string> inputs;
    std::string container;
};

struct Links {
    std::shared_ptr<Link> at(CUlinkState state) {
        const std::scoped_lock lock(mutex);
        require(open.contains(state), CUDA_ERROR_INVALID_HANDLE);
        return open[state];
    }

    std::mutex mutex;
    std::map<CUlinkState, std::shared_ptr<Link>> open;
    std::map<std::string, std::string> outputs; // the identity of a cubin that the vendor linked -> that of its link
};

Links &links() {
    static auto &value = *new Links;
    return value;
}

// Records `image`, and gives the identity by which a pack would know it.
std::string identify(std::string_view image) {
    std::string identity = identityOf(image);
    {
        const std::scoped_lock lock(links().mutex);
        if (const auto link = links().outputs.find(identity); link != links().outputs.end())
            return link->second;
    }
    loader::recordLoad(identity, image);
    return identity;
}

// `source` is an image or a path, and `asGiven` makes the program's own call.
template <class Handle, class Source, class AsGiven, class LoadCode>
CUresult load(Handle *handle, const Source *source, const Options &options, AsGiven asGiven, LoadCode loadCode) {
    std::string storage, identity;
    const auto read = [&] {
        if constexpr (std::is_same_v<Source, char>)
            return identity = identify(imageIn(storage = readFile(source))), source;
        else
            return identity = identify(imageAt(source, storage)), "<image>";
    };
    if (loader::isSealed()) {
        require(handle && source);
        nvidia::check(loadCode(options.run([&] { return nvidia::sealedCode(identity, read()).c_str(); })));
    } else {
        nvidia::check(asGiven());
        try {
            read();
        } catch (const Error &problem) { // the vendor took it, so the program goes on
            loader::reportIncompleteRecording(problem);
        }
    }
    noteLoaded(*handle, identity);
    return CUDA_SUCCESS;
}

template <class Source>
CUresult loadModule(const EntryPoint &entry, CUmodule *module, const Source *source) {
    return load(
        module, source, {}, [&] { return proceed(entry, module, source); },
        [&](const void *code) { return VENDOR(cuModuleLoadData)(module, code); });
}

CUresult loadModuleWithOptions(const EntryPoint &entry, CUmodule *module, const void *image, unsigned count,
                               CUjit_option *keys, void **values) {
    const auto loadCode = [&](const void *code) { return proceed(entry, module, code, count, keys, values); };
    return load(module, image, {count, keys, values}, [&] { return loadCode(image); }, loadCode);
}

template <class Source>
CUresult loadLibrary(const EntryPoint &entry, CUlibrary *library, const Source *source, CUjit_option *keys,
                     void **values, unsigned count, CUlibraryOption *options, void **optionValues,
                     unsigned optionCount) {
    return load(
        library, source, {count, keys, values},
        [&] { return proceed(entry, library, source, keys, values, count, options, optionValues, optionCount); },
        [&](const void *code) {
            return VENDOR(cuLibraryLoadData)(library, code, keys, values, count, options, optionValues, optionCount);
        });
}

CUresult createLink(const EntryPoint &entry, unsigned count, CUjit_option *keys, void **values, CUlinkState *state) {
    nvidia::check(proceed(entry, count, keys, values, state));
    // The values must outlive the link, but the keys need not.
    struct OwningLink : Link {
        std::vector<CUjit_option> keys;
    };
    const auto link = std::make_shared<OwningLink>();
    link->keys.assign(keys, keys + count);
    link->options = {count, link->keys.data(), values};
    const std::scoped_lock lock(links().mutex);
    links().open[*state] = link;
    return CUDA_SUCCESS;
}

template <class Read>
CUresult addInput(CUlinkState state, Read read) try {
    const auto link = links().at(state);
    require(link->container.empty());
    if (std::string image = link->options.run([&] { return loader::linkInputIn(read()); }); !image.empty())
        link->inputs.push_back(std::move(image));
    return CUDA_SUCCESS;
} catch (const Error &problem) {
    if (loader::isSealed())
        throw;
    loader::reportIncompleteRecording(problem);
    return CUDA_SUCCESS;
}

CUresult addData(const EntryPoint &entry, CUlinkState state, CUjitInputType type, void *data, size_t size,
                 const char *name, unsigned count, CUjit_option *keys, void **values) {
    if (!loader::isSealed())
        nvidia::check(proceed(entry, state, type, data, size, name, count, keys, values));
    require(data && size != 0 && type < CU_JIT_NUM_INPUT_TYPES);
    return addInput(state, [&] { return std::string_view(static_cast<const char *>(data), size); });
}

CUresult addFile(const EntryPoint &entry, CUlinkState state, CUjitInputType type, const char *path, unsigned count,
                 CUjit_option *keys, void **values) {
    if (!loader::isSealed())
        nvidia::check(proceed(entry, state, type, path, count, keys, values));
    require(path && type < CU_JIT_NUM_INPUT_TYPES);
    return addInput(state, [&] { return readFile(path); });
}

std::string containerOf(const Link &link) {
    return makeLinkContainer(std::vector<std::string_view>(link.inputs.begin(), link.inputs.end()));
}

CUresult completeSealedLink(const EntryPoint & /*entry*/, CUlinkState state, void **image, size_t *size) {
    const auto link = links().at(state);
    require(image);
    require(link->container.empty(), CUDA_ERROR_INVALID_HANDLE);
    link->options.run([&] {
        if (link->inputs.empty())
            fail(ErrorCode::InvalidSource, "there is nothing to link: no input carries PTX");
        std::string container = containerOf(*link);
        nvidia::sealedCode(identify(container), "<link>");
        link->container = std::move(container);
    });
    *image = link->container.data();
    storeIfWanted(size, link->container.size());
    return CUDA_SUCCESS;
}

CUresult completeOpenLink(const EntryPoint &entry, CUlinkState state, void **image, size_t *size) {
    nvidia::check(proceed(entry, state, image, size));
    if (const auto link = links().at(state); image && !link->inputs.empty()) {
        std::string storage, identity = identify(containerOf(*link));
        const std::scoped_lock lock(links().mutex);
        links().outputs[identityOf(imageAt(*image, storage))] = std::move(identity);
    }
    return CUDA_SUCCESS;
}

CUresult destroyLink(const EntryPoint &entry, CUlinkState state) {
    const std::scoped_lock lock(links().mutex);
    links().open.erase(state);
    return proceed(entry, state);
}

} // namespace

void addLoadingHooks(Hooks &hooks) {
    HOOK(cuModuleLoad, loadModule<char>);
    HOOK(cuModuleLoadData, loadModule<void>);
    HOOK(cuModuleLoadFatBinary, loadModule<void>);
    HOOK(cuModuleLoadDataEx, loadModuleWithOptions);
    HOOK(cuLibraryLoadData, loadLibrary<void>);
    HOOK(cuLibraryLoadFromFile, loadLibrary<char>);
    HOOK(cuLinkCreate, createLink);
    HOOK(cuLinkAddData, addData);
    HOOK(cuLinkAddFile, addFile);
    HOOK(cuLinkDestroy, destroyLink);
    if (loader::isSealed())
        HOOK(cuLinkComplete, completeSealedLink);
    else
        HOOK(cuLinkComplete, completeOpenLink);
}

} // namespace microcuda::api::forward
