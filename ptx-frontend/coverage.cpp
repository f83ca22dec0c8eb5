#include "ptx-frontend/coverage.h"

#include "ptx-frontend/lowering/special_registers.h"
#include "ptx-frontend/syntax/form_table.h"

#include <llvm/ADT/StringExtras.h>

namespace microcuda::ptx {
namespace {

// A bar would end a cell of the table, even within backquotes.
std::string code(std::string_view text) { return fmt::format("`{}`", llvm::join(llvm::split(text, '|'), "\\|")); }

// What the named slots admit. The others speak for themselves.
std::string describeLists(const Row &row) {
    std::vector<std::string> lists;
    for (const Slot &slot : row.slots) {
        std::vector<std::string> choices;
        choices.reserve(slot.choices.size());
        for (const Choice &choice : slot.choices)
            choices.push_back(choice.target > row.form->target ? fmt::format("{}@{}", choice.text, choice.target)
                                                               : std::string(choice.text));
        const std::string list = fmt::format("{} = {}", code(slot.name), llvm::join(choices, " "));
        if (llvm::join(choices, "|") != slot.name && !llvm::is_contained(lists, list))
            lists.push_back(list);
    }
    return llvm::join(lists, "; ");
}

template <class Filter>
std::string describeRows(const Family &family, Filter filter) {
    std::string text;
    for (const Form &form : family.forms)
        if (filter(form))
            text += fmt::format("| {} | {} | sm_{} |\n", code(form.syntax), describeLists(compileRow(family, form)),
                                form.target);
    return text;
}

std::string describeSection(std::string_view heading, const std::string &rows) {
    return fmt::format("{}\n\n{}\n", heading,
                       rows.empty() ? "None.\n" : "| Form | Where | Needs |\n|---|---|---|\n" + rows);
}

std::string describeSpecialRegisters(bool supported) {
    std::vector<std::string> names;
    for (const SpecialRegister &special : specialRegisters()) {
        const auto [prefix, suffix] = llvm::StringRef(special.name).split("<>");
        if ((special.read != nullptr) == supported)
            names.push_back(code(special.count == 0
                                     ? prefix.str()
                                     : fmt::format("{}<{}>{}", prefix.str(), special.count, suffix.str())));
    }
    return llvm::join(names, ", ");
}

} // namespace

std::string describeCoverage() {
    std::string supported;
    std::string lacking;
    std::string newer;
    for (const Family *family : families()) {
        supported += describeSection(fmt::format("### {}", family->title), describeRows(*family, [](const Form &form) {
                                         return form.target <= newestTarget && form.lower;
                                     }));
        lacking += describeRows(*family, [](const Form &form) { return form.target <= newestTarget && !form.lower; });
        newer += describeRows(*family, [](const Form &form) { return form.target > newestTarget; });
    }
    return fmt::format("{}## Supported forms\n\n{}### Special registers\n\n{}\n\n{}Special registers: {}\n",
                       describeSection("## Valid forms that are left out", lacking), supported,
                       describeSpecialRegisters(true), describeSection("## Forms of newer targets", newer),
                       describeSpecialRegisters(false));
}

} // namespace microcuda::ptx
