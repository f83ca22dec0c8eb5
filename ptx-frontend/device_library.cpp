#include "ptx-frontend/device_library.h"

#include "support/error.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

// From library/embed.S.
extern "C" const char microcudaLibraryBegin[], microcudaLibraryEnd[];

namespace microcuda::ptx {
namespace {

constexpr llvm::StringLiteral prefix = "mc_";

// Reads the declarations alone, and drops all that tells of the target that they were compiled for.
std::unique_ptr<llvm::Module> openLibrary(const llvm::Module &user) {
    const llvm::StringRef bitcode(microcudaLibraryBegin, microcudaLibraryEnd - microcudaLibraryBegin);
    auto opened = llvm::getLazyBitcodeModule({bitcode, "device library"}, user.getContext());
    if (!opened)
        fail(ErrorCode::Unknown, "cannot read the device library: {}", llvm::toString(opened.takeError()));

    llvm::Module &library = **opened;
    library.setTargetTriple(user.getTargetTriple());
    library.setDataLayout(user.getDataLayout());
    while (!library.named_metadata_empty())
        library.eraseNamedMetadata(&*library.named_metadata_begin());
    for (llvm::Function &function : library) {
        if (function.isDeclaration())
            continue;
        function.setAttributes({});
        function.addFnAttr(llvm::Attribute::AlwaysInline);
        function.setDoesNotThrow();
    }
    return std::move(*opened);
}

void linkDeclared(llvm::Module &module, std::unique_ptr<llvm::Module> library) {
    const auto internalise = [](llvm::Module &linked, const llvm::StringSet<> &names) {
        for (const auto &name : names)
            if (llvm::GlobalValue *global = linked.getNamedValue(name.getKey()); global && !global->isDeclaration())
                global->setLinkage(llvm::GlobalValue::InternalLinkage);
    };
    if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded, internalise))
        fail(ErrorCode::Unknown, "internal error: cannot link the device library");
}

} // namespace

void linkDeviceLibrary(llvm::Module &module) {
    const auto isWanted = [](const llvm::Function &function) {
        return function.isDeclaration() && function.getName().starts_with(prefix);
    };
    if (llvm::any_of(module, isWanted))
        linkDeclared(module, openLibrary(module));
}

llvm::Function *libraryFunction(llvm::Module &module, std::string_view name) {
    if (llvm::Function *present = module.getFunction(name); present && !present->isDeclaration())
        return present;
    std::unique_ptr<llvm::Module> library = openLibrary(module);
    const llvm::Function *original = library->getFunction(name);
    if (!original)
        fail(ErrorCode::Unknown, "internal error: the device library has no function {}", name);
    module.getOrInsertFunction(name, original->getFunctionType());
    linkDeclared(module, std::move(library));
    return module.getFunction(name);
}

} // namespace microcuda::ptx
