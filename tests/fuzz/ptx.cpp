// PTX: whatever the front end accepts must lower to valid IR. A form feed separates modules to link.
#include "ptx-frontend/check_marks.h"
#include "ptx-frontend/frontend.h"
#include "tests/fuzz/fuzz.h"

#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/raw_ostream.h>

#include <random>

void microcuda::fuzz(std::string_view input) {
    std::vector<PtxSource> sources;
    for (const std::string_view text : split(input, '\f', 3))
        sources.push_back({"input.ptx", std::string(text)});
    const auto program = ptx::parseProgram(std::move(sources));
    for (const KernelDescription &kernel : ptx::describe(*program).kernels)
        attempt([&] {
            llvm::LLVMContext context;
            const auto lower = input.size() % 4 == 0 ? ptx::lowerMarkedKernel : ptx::lowerKernel;
            require(!llvm::verifyModule(*lower(*program, kernel.name, context), &llvm::errs()), "the IR is valid");
        });
}

namespace {

using Random = std::minstd_rand;

// The piece of `text` that starts after the nearest of the `separators` before some byte.
std::string_view somePiece(std::string_view text, std::string_view separators, Random &random) {
    if (text.empty())
        return text;
    const size_t at = std::min(text.find_first_not_of(separators, random() % text.size()), text.size() - 1);
    const size_t start = text.find_last_of(separators, at) + 1;
    return text.substr(start, text.find_first_of(separators, start) - start);
}

// Puts a word, modifier, operand or statement of `donor` in the place of one of `text`, or before it.
size_t graft(std::string_view text, std::string_view donor, std::span<char> out, Random &random) {
    constexpr std::string_view grains[] = {" \t\n,;[]{}()", " \t\n,;[]{}().", ",;", ";"};
    const std::string_view separators = grains[random() % std::size(grains)];
    const std::string_view old = somePiece(text, separators, random);
    const size_t start = old.data() - text.data();
    std::string result = std::string(text.substr(0, start)).append(somePiece(donor, separators, random));
    if (start != 0 && random() % 4 == 0)
        result.append(text.substr(start - 1));
    else
        result.append(text.substr(start + old.size()));
    return result.copy(out.data(), out.size());
}

} // namespace

// Changed bytes seldom get past the lexer, so most mutations move whole pieces.
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room, unsigned seed) {
    Random random(seed);
    return random() % 3 == 0 ? LLVMFuzzerMutate(data, size, room)
                             : graft({data, size}, {data, size}, {data, room}, random);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char *text, size_t size, const char *donor, size_t donorSize,
                                            char *out, size_t room, unsigned seed) {
    Random random(seed);
    return graft({text, size}, {donor, donorSize}, {out, room}, random);
}

// libLLVM is not instrumented, and would use memory that the inline half of its allocator has poisoned.
extern "C" [[gnu::visibility("default")]] const char *__asan_default_options() { return "allow_user_poisoning=0"; }
