// The front end alone: what it accepts, what it says about what it refuses, and what it describes.
#include "ptx-frontend/check_marks.h"
#include "ptx-frontend/coverage.h"
#include "ptx-frontend/frontend.h"
#include "support/error.h"

#include <gmock/gmock.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>

#include <cstring>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>

namespace microcuda::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string header = ".version 8.7\n.target sm_89\n.address_size 64\n";

// `declarations` is line 4 and `body` line 6.
std::string kernel(const std::string &body, const std::string &declarations = "") {
    return header + declarations +
           "\n.entry k(.param .u64 a) { .reg .pred p; .reg .b16 h; .reg .b32 r; .reg .f32 f; .reg .b64 d;\n" + body +
           "\n}";
}

std::shared_ptr<const Program> link(const std::vector<std::string> &texts) {
    std::vector<PtxSource> sources;
    sources.reserve(texts.size());
    for (const std::string &text : texts)
        sources.push_back({sources.empty() ? "a.ptx" : "b.ptx", text});
    return parseProgram(std::move(sources));
}

ModuleDescription descriptionOf(const std::vector<std::string> &texts) { return describe(*link(texts)); }

std::string lower(const Program &program, const std::string &name = "k", decltype(&lowerKernel) how = lowerKernel) {
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> module = how(program, name, context);
    std::string text;
    llvm::raw_string_ostream stream(text);
    EXPECT_FALSE(llvm::verifyModule(*module, &stream)) << text;
    module->print(stream, nullptr);
    return text;
}

std::string irOf(const std::string &text) { return lower(*link({text})); }

std::string errorOf(const std::vector<std::string> &texts, ErrorCode expected = ErrorCode::InvalidPtx) {
    try {
        lower(*link(texts));
    } catch (const Error &error) {
        EXPECT_EQ(error.code, expected) << error.what();
        return error.what();
    }
    return "no error";
}

std::string repeat(const std::string &text, size_t count) {
    std::string result;
    while (count-- > 0)
        result += text;
    return result;
}

uint64_t valueOf(const std::string &type, const std::string &expression) {
    const ModuleDescription module = descriptionOf({header + ".global ." + type + " x = " + expression + ";"});
    uint64_t value = 0;
    std::memcpy(&value, module.variables[0].initialBytes.data(), module.variables[0].initialBytes.size());
    return value;
}

TEST(Errors, NameThePlaceAndTheCause) {
    const std::pair<std::string, std::string> cases[] = {
        {"  frob.b32 {r, r}, r;", "6:3: unknown instruction 'frob.b32'"},
        {"ld.global.quick.b32 r, [d];", "6:1: 'ld.global.quick.b32': ld has no modifier or type '.quick'"},
        {"ld.global.shared.b32 r, [d];",
         "6:1: 'ld.global.shared.b32': no form of ld has this combination of modifiers and types"},
        {"add.s32 r, f, 1;", "6:12: operand 2 of 'add.s32' must be a .s32 value, and 'f' is .f32"},
        {"mov.b32 5, r;", "6:9: operand 1 of 'mov.b32' must be a .b32 register"},
        {"mov.f32 f, 1;", "6:12: operand 2 of 'mov.f32' must be a .f32 value"},
        {"add.s32 r, r;", "6:1: 'add.s32' lacks operand 3, a .s32 value"},
        {"ret r;", "6:5: 'ret' has too many operands"},
        {"ld.v4.b32 {r, r}, [d];", "6:11: operand 1 of 'ld.v4.b32' must be a vector of 4 .b32 registers"},
        {"mov.b32 r, nothing;", "6:12: 'nothing' is not declared"},
        {"{ .reg .b32 x; } mov.b32 x, 1;", "6:26: 'x' is not declared"},
        {".reg .b32 x<2>; mov.b32 x2, 1;", "6:25: 'x2' is not declared"},
        {".reg .b32 x<2>, x1;", "6:17: 'x1' is already declared in this scope"},
        {"{ L: } bra L;", "6:12: there is no label 'L' in scope"},
        {"L: L: ret;", "6:4: the label 'L' is already defined in this scope"},
        {"@r ret;", "6:2: 'r' is not a declared predicate"},
        {"ret", "7:1: expected a constant, found '}'"},
        {"mov.b32 r, 1 mov.b32 r, 2;", "6:14: expected ',' or ';', found 'mov.b32'"},
        {".frob 1;", "6:1: expected an instruction or a directive that belongs inside a function, found '.frob'"},
        {"st.param.b64 [a], d;", "6:15: operand 1 of 'st.param.b64' must be an address in the param space"},
        {"ld.shared.L2::64B.b32 r, [d];", "6:1: 'ld.shared.L2::64B.b32': cache hints apply only to global memory"},
        {"red.add.u32 [d], r, d;", "6:1: 'red.add.u32': a cache policy and .L2::cache_hint go together"},
        {"bar.sync 16;", "6:1: 'bar.sync': barriers are numbered from 0 to 15"},
        {"atom.add.noftz.bf16 h, [d], h;", "6:1: 'atom.add.noftz.bf16' needs sm_90, and this module is for sm_89"},
        {"elect.sync r|p, -1;", "6:1: 'elect.sync' needs sm_90, and this module is for sm_89"},
        {"mov.u32 r, %clusterid.x;", "6:12: '%clusterid' needs sm_90, and this module is for sm_89"},
        {"mov.b32 r, 1 / 0;", "6:14: division by zero in a constant"},
        {"mov.b32 r, 0f3f80;", "6:12: '0f3f80' is not a valid 64-bit number"},
        {"/* never closed", "6:1: this comment never ends"},
        {"mov.b32 r, \xC3\xA9;", "6:12: unexpected byte 0xc3; PTX is ASCII text"},
        {"#include <x>", "6:1: preprocessor directives are not PTX; run the text through cpp first"},
    };
    for (const auto &[body, message] : cases)
        EXPECT_EQ(errorOf({kernel(body)}), "a.ptx:" + message);
}

TEST(Errors, CoverDeclarationsAndCalls) {
    const std::tuple<std::string, std::string, std::string> cases[] = {
        {".global .b32 x; .global .b32 x;", "", "'x' is already defined at a.ptx:4"},
        {".global .b32 x[2] = {1, 2, 3};", "", "too many elements for 'x'"},
        {".shared .b32 x = 1;", "", "'x' cannot have an initialiser"},
        {".global .b32 x[];", "", "the size of 'x' is unknown"},
        {".global .align 3 .b32 x;", "", "an alignment must be a power of two"},
        {".global .u64 x = y;", "", "'y' is not declared"},
        {".global .b32 x;", "ld.shared.b32 r, [x];", "must be an address in the shared space"},
        {".func g(.param .b32 x) {}", "call g;", "this call has 0 arguments, and 'g' has 1"},
        {".func g(.param .b32 x) {}", "call g, (d);", "argument 1 of 'g' must be a register or .param variable of 4"},
        {".func g(); .func g(.param .b32 x) {}", "", "'g' does not match its declaration at a.ptx:4"},
        {"", "call d;", "a call needs a .func, or an integer register and then a prototype or targets"},
        {"", "P: .callprototype _ (); .global .u64 x = P;", "the prototype 'P' has no address"},
        {".extern .func g();", "call g;", "'g' is used but never defined"},
        {".entry j .reqnctapercluster 2 {}", "", "'.reqnctapercluster' needs sm_90"},
    };
    for (const auto &[declarations, body, message] : cases)
        EXPECT_THAT(errorOf({kernel(body, declarations)}), HasSubstr(message));
}

TEST(Errors, CoverTheHeader) {
    EXPECT_EQ(errorOf({""}), "a.ptx:1:1: expected '.version', which starts a PTX module, found the end of the text");
    EXPECT_THAT(errorOf({".version 9.6\n.target sm_89"}, ErrorCode::UnsupportedPtxVersion), HasSubstr("1.4 to 9.5"));
    EXPECT_THAT(errorOf({".version 9.5\n.target sm_90a"}), StartsWith("a.ptx:2:9: the target sm_90a is newer"));
    EXPECT_THAT(errorOf({".version 6.0\n.target sm_89"}), HasSubstr("needs .version 7.8"));
    EXPECT_THAT(errorOf({".version 7.0\n.target sm_52\n.address_size 32"}), HasSubstr("must be 64"));
    EXPECT_THAT(errorOf({".version 7.0\n.target sm_52\n.entry k { cp.async.wait_all; }"}),
                HasSubstr("needs sm_80, and this module is for sm_52"));
}

TEST(Errors, CountLinesAlikeWhateverEndsThem) {
    for (const std::string end : {"\n", "\r\n", "\r"})
        EXPECT_THAT(errorOf({fmt::format("\xEF\xBB\xBF.version 8.7 // \xC3\xA9{0}.target sm_89 /*{0}*/{0}\tx", end)}),
                    StartsWith("a.ptx:4:2: "));
}

TEST(Limits, AreErrorsAndNotCrashes) {
    const std::tuple<std::string, std::string, std::string> cases[] = {
        {"", repeat("{", 100000), "scopes nest more than 256 deep"},
        {"", "mov.b32 r, " + repeat("(", 100000), "nests more than 256 deep"},
        {"", "mov.b32 r, " + repeat("~", 100000), "nests more than 256 deep"},
        {"", "mov.b32 r, " + repeat("1 ? 1 : ", 100000), "nests more than 256 deep"},
        {"", "mov.b32 r, " + repeat("{", 100000), "expected a constant"},
        {"", "ld" + repeat(".b32", 100000) + " r, [d];", "'ld.b32.b32"},
        {"", ".reg .b32 x<4000000000>;", "a function declares at most 16777216 registers"},
        {"", ".local .b8 x[4000000000];", "at most 1073741824 bytes of .local and .param"},
        {"", "T: .branchtargets L<4000000000>;", "stand for more than 268435456 bytes"},
        {".global .b8 " + repeat("x", 100000) + "<4096>;", "", "stand for more than 268435456 bytes"},
        {".global .b8 x[2][1 << 29] = {{1}, {2}};", "", "stand for more than 268435456 bytes"},
        {".global .b32 x<4000000000>;", "", "declares at most 4096 variables"},
        {".global .b64 x[1 << 40][1 << 40];", "", "'x' is larger than"},
        {".global .b8 x[2][1 << 38] = {{1}, {2}};", "", "an initialiser covers at most"},
        {".const .b8 x[65537];", "", ".const variables take more than 65536 bytes"},
        {".shared .b8 x[49153];", "mov.b32 r, x;", "'k' declares 49153 bytes of shared memory"},
        {".entry j(.param .b8 x[32765]) {}", "", "take more than 32764 bytes"},
    };
    for (const auto &[declarations, body, message] : cases) {
        const std::string error = errorOf({kernel(body, declarations)});
        EXPECT_THAT(error, HasSubstr(message));
        EXPECT_LT(error.size(), 1100U);
    }
    EXPECT_THAT(irOf(kernel(".reg .b32 x<16000000>; mov.b32 x15999999, 7; st.b32 [d], x15999999;")),
                HasSubstr("store i32 7"));
}

// Whatever is done to a module, it is refused with a place or it lowers to valid IR.
TEST(Limits, DamagedTextIsRefusedOrValid) {
    const std::string text = kernel(
        R"(.local .b8 l[8]; .reg .v2 .b32 v; ld.param.u64 d, [a]; mov.u32 r, %tid.x; setp.lt.u32 p, r, 2 * 3;
           T: .branchtargets A, B; brx.idx r, T; A: @!p ld.global.v2.b32 v, [d+8]; mov.b64 d, {v.x, r};
           { .param .b32 x; st.param.b32 [x], r; P: .callprototype (.reg .b32 _) _ (.param .b32 _);
             ld.const.u64 d, t[0]; @p call (r), d, (x), P; call (r), g, (r); }
           B: atom.add.f32 f, [s+4], f; shfl.sync.up.b32 r|p, r, 1, 0, -1; cvta.local.u64 d, l; @p bra A; exit;)",
        R"(.func (.reg .b32 y) g(.param .b32 x) { ld.param.b32 y, [x]; ret; } .const .u64 t[2] = {g, generic(t)+8};
           .extern .shared .b8 s[];)");
    std::vector<std::string> pieces = {""};
    for (const char c : text)
        (std::strchr(" ,;[]{}()", c) || std::strchr(" ,;[]{}()", pieces.back()[0]) ? pieces.emplace_back()
                                                                                   : pieces.back()) += c;

    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
    unsigned accepted = 0;
    for (unsigned round = 0; round < 4000; ++round) {
        std::vector<std::string> damaged = pieces;
        damaged[random() % pieces.size()] = pieces[random() % pieces.size()];
        damaged.resize(round % 16 == 0 ? random() % pieces.size() : pieces.size());
        const std::string joined = std::accumulate(damaged.begin(), damaged.end(), std::string());
        try {
            lower(*link({joined}));
            ++accepted;
        } catch (const Error &error) {
            if (error.code != ErrorCode::NotFound)
                ASSERT_THAT(error.what(), StartsWith("a.ptx:")) << joined;
        }
    }
    EXPECT_GT(accepted, 100U);
}

TEST(Constants, FollowTheManual) {
    EXPECT_EQ(valueOf("u64", "0x10 + 010 + 0b10 + 10U + WARP_SZ"), 68U);
    EXPECT_EQ(valueOf("u64", "1 + 2 * 3 << 1 | 1"), 15U);
    EXPECT_EQ(valueOf("u64", "-8 >> 1"), static_cast<uint64_t>(-4));
    EXPECT_EQ(valueOf("u64", "(.u64)-8 >> 61"), 7U);
    EXPECT_EQ(valueOf("u64", "-1 < 0 ? -1 < 0U : 5"), 0U);
    EXPECT_EQ(valueOf("u64", "-7 / 2"), static_cast<uint64_t>(-3));
    EXPECT_EQ(valueOf("u64", "-1 % 10"), 5U);
    EXPECT_EQ(valueOf("u64", "(1 << 63) / -1"), uint64_t{1} << 63);
    EXPECT_EQ(valueOf("u8", "-1"), 0xffU);
    EXPECT_EQ(valueOf("u8", "0xff00(0x1234)"), 0x12U);
    EXPECT_EQ(valueOf("f32", "1.0 / 3.0"), 0x3eaaaaabU);
    EXPECT_EQ(valueOf("f32", "-.5e+1"), 0xc0a00000U);
    EXPECT_EQ(valueOf("f32", "0f7F800001"), 0x7f800001U);
    EXPECT_EQ(valueOf("f64", "0f3F800000"), 0x3f800000U);
}

TEST(Description, LaysOutParametersAndSharedMemory) {
    const KernelDescription k = descriptionOf({header + R"(
        .shared .b8 unused[100];
        .shared .b8 first[3];
        .extern .shared .align 32 .b8 dynamic[];
        .func g() { .shared .align 8 .b8 second[9]; .local .b32 l[5]; st.shared.b8 [second], 0; }
        .entry k(.param .u8 a, .param .u64 .ptr .global .align 256 b, .param .align 16 .b8 c[20])
        .maxntid 8, 4 .reqntid 16, 2 .maxnreg 40 {
            st.shared.b8 [first], 0; st.shared.b8 [dynamic], 0; call g;
        })"})
                                    .kernels.at(0);
    const auto parameter = [](const char *type, uint32_t offset, uint32_t size) {
        return testing::FieldsAre(testing::_, type, offset, size);
    };
    EXPECT_THAT(k.parameters, ElementsAre(parameter("u8", 0, 1), parameter("u64", 8, 8), parameter("b8[20]", 16, 20)));
    EXPECT_EQ(k.parameterBytes, 36U);
    EXPECT_EQ(k.staticSharedBytes, 32U);
    EXPECT_EQ(k.declaredLocalBytes, 20U);
    EXPECT_EQ(k.maxThreads, 32U);
    EXPECT_THAT(k.requiredBlock, ElementsAre(16, 2, 1));
    EXPECT_EQ(k.maxRegisters, 40U);
}

TEST(Description, HoldsInitialisersAndRelocations) {
    const ModuleDescription module = descriptionOf({header + R"(
        .global .u16 grid[][3] = {{1}, {2, 3}};
        .const .b8 pad[5];
        .const .u32 c;
        .global .attribute(.managed) .u64 links[3] = {generic(c) + 1, c, links};
        .global .u8 packed[2] = {7, 0xff00(generic(grid))};
        .global .surfref s;)"});
    const auto &variables = module.variables;
    ASSERT_EQ(variables.size(), 6U);
    EXPECT_THAT(variables[1], testing::FieldsAre("c", VariableSpace::Constant, 8, 4, testing::IsEmpty()));
    EXPECT_THAT(variables[2],
                testing::FieldsAre("grid", VariableSpace::Global, 16, 12, ElementsAre(1, 0, 0, 0, 0, 0, 2, 0, 3, 0)));
    EXPECT_EQ(variables[3].space, VariableSpace::Managed);
    EXPECT_EQ(variables[3].initialBytes.at(8), 8);
    EXPECT_EQ(variables[5].space, VariableSpace::SurfaceReference);
    EXPECT_THAT(module.relocations, ElementsAre(testing::FieldsAre(32, 9, 8, 0), testing::FieldsAre(48, 32, 8, 0),
                                                testing::FieldsAre(65, 16, 1, 8)));
}

TEST(Linking, ChoosesOneDefinition) {
    const auto definitionOf = [](const std::string &first, const std::string &second) {
        const ModuleDescription module = descriptionOf({header + first, header + second});
        EXPECT_EQ(module.variables.size(), 1U);
        return std::pair(module.variables.at(0).size, module.variables.at(0).initialBytes);
    };
    const auto is = [](uint64_t size, auto... bytes) { return testing::Pair(size, ElementsAre(bytes...)); };
    EXPECT_THAT(definitionOf(".weak .global .u8 x = 1;", ".visible .global .u8 x = 2;"), is(1, 2));
    EXPECT_THAT(definitionOf(".weak .global .u8 x = 1;", ".weak .global .u8 x = 2;"), is(1, 1));
    EXPECT_THAT(definitionOf(".extern .global .u8 x[];", ".weak .global .u8 x[4];"), is(4));
    EXPECT_THAT(definitionOf(".common .global .u8 x[2];", ".common .global .u8 x[8];"), is(8));
    EXPECT_THAT(definitionOf(".common .global .u8 x;", ".common .global .u8 x = 3;"), is(1, 3));
}

TEST(Linking, RefusesConflictsAndWhatIsMissing) {
    const std::string caller = kernel("call g;", ".extern .func g();");
    const std::string callee = header + ".visible .func g() {}";
    EXPECT_EQ(errorOf({caller, callee}), "no error");
    EXPECT_EQ(errorOf({callee, callee}), "b.ptx:4:16: 'g' is already defined at a.ptx:4");
    EXPECT_THAT(errorOf({caller, header + ".func g() {}"}), HasSubstr("'g' is used but never defined"));
    EXPECT_THAT(errorOf({caller, header + ".visible .func g(.param .b32 x) {}"}), HasSubstr("does not match"));
    EXPECT_THAT(errorOf({kernel("mov.u64 d, x;", ".extern .global .b32 x;"), header}), HasSubstr("never defined"));
    EXPECT_EQ(errorOf({kernel("", ".extern .func g(); .func idle() { call g; }")}), "no error");
    EXPECT_NO_THROW(checkSources({{"a.ptx", caller}}));
    EXPECT_THROW(checkSources({{"a.ptx", callee}, {"b.ptx", callee}}), Error);
}

TEST(Unsupported, FailsOnlyTheKernelsThatReachIt) {
    const std::string text = kernel("call g;", ".extern .func cudaDeviceSynchronize();"
                                               ".func g() { call cudaDeviceSynchronize; } .entry other() {}");
    const ModuleDescription module = descriptionOf({text});
    EXPECT_EQ(module.kernels.at(0).unsupported, "");
    EXPECT_THAT(module.kernels.at(1).unsupported, StartsWith("a.ptx:4:15: 'cudaDeviceSynchronize' belongs to"));
    EXPECT_EQ(errorOf({text}, ErrorCode::NotSupported), module.kernels.at(1).unsupported);
    EXPECT_THAT(lower(*link({text}), "other"), HasSubstr("@kernel"));

    for (const char *old : {".version 2.3 .target sm_20 .reg .b32 x; .func g { mov.b32 x, 1; } .entry k { call g; }",
                            ".version 1.4 .target sm_10, map_f64_to_f32 .entry k { .reg .f64 x; mov.f64 x, 1.0; }",
                            ".version 3.0 .target sm_20 .entry k(.param .u64 .ptr .const .align 4 x) {}"})
        EXPECT_THAT(errorOf({old}, ErrorCode::NotSupported), StartsWith("a.ptx:1:"));
}

TEST(Lowering, HoldsOnlyWhatTheKernelReaches) {
    const std::string ir = irOf(kernel("call used; P: .callprototype _ (); call d, P;", R"(
        .func used() {} .func unused() {} .func pointed() {} .func other(.reg .b32 x) {}
        .global .u64 table[] = {pointed, other};)"));
    EXPECT_THAT(ir, testing::AllOf(HasSubstr("@ptx.used"), HasSubstr("@ptx.pointed")));
    EXPECT_THAT(ir, Not(testing::AnyOf(HasSubstr("@ptx.unused"), HasSubstr("@ptx.other"))));
}

TEST(Lowering, BranchesOnAGuardOnlyForSideEffects) {
    const std::string setUp = "ld.param.b32 r, [a]; setp.eq.b32 p, r, 0;";
    EXPECT_THAT(irOf(kernel(setUp + "@p add.s32 r, r, 1; st.b32 [d], r;")), Not(HasSubstr("br i1")));
    EXPECT_THAT(irOf(kernel(setUp + "@p ld.b32 r, [d]; st.b32 [d], r;")), HasSubstr("br i1"));
}

TEST(Lowering, FlushesSubnormalsForTheFirstTargets) {
    const auto code = [](const std::string &start, const std::string &instruction) {
        return irOf(".version " + start + R"( .entry k(.param .u64 a) {
            .reg .f32 f; .reg .b64 d, e; ld.param.u64 d, [a]; ld.global.f32 f, [d]; mov.b64 e, d;)" +
                    instruction + "; st.global.f32 [d], f; st.global.b64 [d+8], e; }");
    };
    const std::string oldest = "1.4 .target sm_13", old = "2.3 .target sm_13", modern = "2.3 .target sm_20";
    EXPECT_EQ(code(old, "add.f32 f, f, f"), code(modern, "add.ftz.f32 f, f, f"));
    EXPECT_NE(code(old, "add.f32 f, f, f"), code(modern, "add.f32 f, f, f"));
    EXPECT_EQ(code(old, "set.eq.f32.u64 f, d, 0"), code(modern, "set.eq.f32.u64 f, d, 0"));
    EXPECT_EQ(code(old, "cvt.f64.f32 e, f"), code(modern, "cvt.ftz.f64.f32 e, f"));
    EXPECT_EQ(code(oldest, "cvt.f64.f32 e, f"), code(modern, "cvt.f64.f32 e, f"));
}

TEST(Lowering, MarksWhereAnAccessIs) {
    const auto marked = [](const std::string &body) {
        return lower(*link({kernel(body) + R"(.file 3 "k.cu")"}), "k", lowerMarkedKernel);
    };
    EXPECT_THAT(marked("st.b32 [d], r;"), HasSubstr(R"(!"a.ptx", i32 6})"));
    EXPECT_THAT(marked(".loc 3 77 1\nbar.sync 0;"), HasSubstr(R"(!"k.cu", i32 77})"));
    EXPECT_THAT(marked(".loc 3 5 1, function_name f, inlined_at 3 77 1\nbar.sync 0;"),
                HasSubstr(R"(!"k.cu", i32 5, !"k.cu", i32 77})"));
}

TEST(Coverage, PageIsCurrent) {
    const char *path = MICROCUDA_SOURCE_DIR "/docs/ptx-coverage.md";
    const std::string page = (std::stringstream() << std::ifstream(path).rdbuf()).str();
    const std::string marker = "<!-- Generated from here on. -->\n";
    ASSERT_THAT(page, HasSubstr(marker));
    const std::string current = page.substr(0, page.find(marker)) + marker + "\n" + describeCoverage();
    if (std::getenv("MICROCUDA_UPDATE_DOCS"))
        ASSERT_TRUE(std::ofstream(path) << current);
    else
        EXPECT_TRUE(page == current) << "run this test with MICROCUDA_UPDATE_DOCS=1";
}

} // namespace
} // namespace microcuda::ptx
