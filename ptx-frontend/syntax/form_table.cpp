// Compiles the notation that form.h describes, and matches mnemonics against it.
#include "ptx-frontend/syntax/form_table.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace microcuda::ptx {
namespace {

using llvm::StringRef;

constexpr size_t maxModifiers = 24;

bool isNamePart(char c) { return llvm::isAlnum(c) || c == '_'; }

template <class Predicate>
StringRef consumeWhile(StringRef &text, Predicate predicate) {
    const StringRef taken = text.take_while(predicate);
    text = text.drop_front(taken.size());
    return taken;
}

class RowCompiler {
public:
    RowCompiler(const Family &family, const Form &form) : family(family), form(form) {}

    Row compile() {
        const auto [mnemonic, operands] = StringRef(form.syntax).split(' ');
        row.form = &form;
        compileMnemonic(mnemonic);
        row.admitsAnyOperands = operands.trim() == "...";
        if (!row.admitsAnyOperands)
            compileOperands(operands.trim());
        return std::move(row);
    }

private:
    void require(bool condition) const {
        if (!condition)
            fail(ErrorCode::Unknown, "internal error: the form '{}' is malformed", form.syntax);
    }

    void compileMnemonic(StringRef text) {
        row.admitsAnyModifier = text.consume_back(".*");
        row.opcode = consumeWhile(text, isNamePart);
        while (!text.empty()) {
            Slot &slot = row.slots.emplace_back();
            slot.isOptional = text.consume_front("{");
            require(text.consume_front("."));
            slot.name = consumeWhile(text, [](char c) { return !StringRef(".{}").contains(c); });
            require(!slot.isOptional || text.consume_front("}"));
            for (const StringRef word : llvm::split(slot.name, '|'))
                addChoices(slot, word, "", 0);
        }
    }

    // Within its own definition, a list's name is a plain modifier.
    void addChoices(Slot &slot, StringRef word, StringRef enclosingList, uint8_t target) const {
        const auto [text, targetText] = word.split('@');
        uint8_t ownTarget = 0;
        require(targetText.empty() || !targetText.getAsInteger(10, ownTarget));
        target = std::max(target, ownTarget);
        const std::optional<StringRef> members = text == enclosingList ? std::nullopt : listNamed(text);
        if (!members) {
            slot.choices.push_back({text, target});
            return;
        }
        for (const StringRef member : llvm::split(*members, ' '))
            if (!member.empty())
                addChoices(slot, member, text, target);
    }

    std::optional<StringRef> listNamed(StringRef name) const {
        for (const StringRef lists : {StringRef(form.lists), StringRef(family.lists)})
            for (const StringRef definition : llvm::split(lists, ';'))
                if (const auto [defined, members] = definition.split('='); defined.trim() == name)
                    return members.trim();
        return std::nullopt;
    }

    void compileOperands(StringRef text) {
        while (!text.empty()) {
            if (text.consume_front("["))
                compileBrackets(text);
            else
                compileOperand(text, Placement::Plain);
            require(text.empty() || text.consume_front(","));
            text = text.ltrim();
        }
        require(row.operands.size() <= maxOperands);
    }

    void compileBrackets(StringRef &text) {
        compileOperand(text, Placement::OpensImage);
        if (text.starts_with("]")) {
            row.operands.back().kind = OperandRule::Kind::Address;
            row.operands.back().placement = Placement::Plain;
        }
        row.operands.back().typeText = "u64";
        while (text.consume_front(",")) {
            text = text.ltrim();
            compileOperand(text, Placement::WithinImage);
        }
        require(text.consume_front("]"));
    }

    void compileOperand(StringRef &text, Placement placement) {
        using enum OperandRule::Kind;
        OperandRule rule{.placement = placement};
        for (const auto &[mark, kind] : {std::pair("=", Destination), {"#", Immediate}, {"&", Symbol}, {"@", Label}})
            if (text.consume_front(mark))
                rule.kind = kind;
        rule.mayBeWider = text.consume_front("~");
        rule.allowsMinus = text.consume_front("-");
        rule.name = consumeWhile(text, isNamePart);
        require(!rule.name.empty());

        std::optional<OperandRule> predicate;
        while (!text.empty() && !StringRef(",]").contains(text.front())) {
            if (text.consume_front("|")) {
                predicate = {.kind = Destination, .placement = Placement::AfterBar, .isOptional = true};
                predicate->name = consumeWhile(text, isNamePart);
                predicate->typeText = "pred";
            } else if (text.consume_front("[")) {
                rule.isVector = true;
                rule.lengthText = consumeWhile(text, [](char c) { return c != ']'; });
                require(text.consume_front("]"));
            } else if (text.consume_front(":")) {
                rule.typeText = consumeWhile(text, [](char c) { return isNamePart(c) || c == '*'; });
            } else if (text.consume_front(".sel")) {
                rule.allowsSelector = true;
            } else {
                require(text.consume_front("?"));
                rule.isOptional = true;
            }
        }
        row.operands.push_back(rule);
        if (predicate)
            row.operands.push_back(*predicate);
    }

    const Family &family;
    const Form &form;
    Row row;
};

const llvm::StringMap<std::vector<Row>> &rowsByOpcode() {
    // Never destroyed, since a host program may load modules while it exits.
    static const auto *const rows = [] {
        auto table = std::make_unique<llvm::StringMap<std::vector<Row>>>();
        for (const Family *family : families())
            for (const Form &form : family->forms) {
                Row row = compileRow(*family, form);
                (*table)[row.opcode].push_back(std::move(row));
            }
        return table.release();
    }();
    return *rows;
}

const Choice *choiceIn(const Slot &slot, std::string_view modifier) {
    const auto found = std::ranges::find(slot.choices, modifier, &Choice::text);
    return found == slot.choices.end() ? nullptr : &*found;
}

bool keepsOrder(std::string_view modifier) { return modifier == "row" || modifier == "col" || typeNamed(modifier); }

// Puts the modifiers from `next` on into empty slots. Those that keep their order go no lower than `firstOrdered`.
bool fillSlots(Match &match, size_t next, size_t firstOrdered) {
    const std::vector<Slot> &slots = match.row->slots;
    if (next == match.modifiers.size())
        return std::ranges::equal(slots, match.filling, [](const Slot &slot, std::string_view filling) {
            return slot.isOptional || !filling.empty();
        });

    const std::string_view modifier = match.modifiers[next];
    const bool isOrdered = keepsOrder(modifier);
    bool foundSlot = false;
    for (size_t index = isOrdered ? firstOrdered : 0; index < slots.size(); ++index) {
        if (!match.filling[index].empty() || !choiceIn(slots[index], modifier))
            continue;
        foundSlot = true;
        match.filling[index] = modifier;
        if (fillSlots(match, next + 1, isOrdered ? index + 1 : firstOrdered))
            return true;
        match.filling[index] = {};
    }
    return !foundSlot && match.row->admitsAnyModifier && fillSlots(match, next + 1, firstOrdered);
}

Type typeOf(const OperandRule &rule, const Match &match) {
    StringRef text = rule.typeText;
    const bool isDoubled = text.consume_back("*2");
    std::optional<Type> type = typeNamed(match.inSlot(text));
    if (!type)
        type = typeNamed(text);
    if (!type && !text.empty() && match.row->form->lower)
        fail(ErrorCode::Unknown, "internal error: '{}' has no type '{}'", match.row->form->syntax, rule.typeText);
    if (!type)
        type = match.types.empty() ? u32 : match.types.front();
    return isDoubled ? type->withBits(type->bits * 2) : *type;
}

uint64_t lengthsOf(const OperandRule &rule, const Match &match) {
    if (!rule.isVector)
        return 1;
    if (rule.lengthText.empty())
        return UINT64_MAX;
    uint64_t lengths = 0;
    for (const StringRef text : llvm::split(rule.lengthText, '|')) {
        unsigned length = 1;
        if (text.getAsInteger(10, length))
            StringRef(match.inSlot(text)).substr(1).getAsInteger(10, length); // v4, or ldmatrix's x4
        lengths |= uint64_t{1} << (length - 1);
    }
    return lengths;
}

void completeMatch(Match &match) {
    const Row &row = *match.row;
    match.target = row.form->target;
    for (size_t index = 0; index < row.slots.size(); ++index)
        if (const Choice *choice = choiceIn(row.slots[index], match.filling[index]))
            match.target = std::max<unsigned>(match.target, choice->target);
    for (const std::string_view modifier : match.modifiers) {
        if (const std::optional<Type> type = typeNamed(modifier))
            match.types.push_back(*type);
        if (match.space == StateSpace::Generic)
            match.space = spaceNamed(modifier).value_or(StateSpace::Generic);
    }
    match.operands = row.operands;
    for (OperandRule &rule : match.operands) {
        rule.type = typeOf(rule, match);
        rule.lengths = lengthsOf(rule, match);
    }
}

[[noreturn]] void explainMnemonic(const Match &written, std::span<const Row> rows, const Location &location) {
    for (const std::string_view modifier : written.modifiers) {
        const auto admits = [&](const Slot &slot) { return choiceIn(slot, modifier) != nullptr; };
        if (std::ranges::none_of(rows, [&](const Row &row) { return std::ranges::any_of(row.slots, admits); }))
            failAt(location, "'{}': {} has no modifier or type '.{}'", written.mnemonic, rows.front().opcode, modifier);
    }
    failAt(location, "'{}': no form of {} has this combination of modifiers and types", written.mnemonic,
           rows.front().opcode);
}

std::vector<Match> matchMnemonic(std::string_view mnemonic, const Location &location) {
    llvm::SmallVector<StringRef> parts;
    StringRef(mnemonic).split(parts, '.', maxModifiers);
    const auto rows = rowsByOpcode().find(parts.front());
    if (rows == rowsByOpcode().end())
        failAt(location, "unknown instruction '{}'", mnemonic);

    std::vector<Match> matches;
    Match match{.mnemonic = mnemonic, .modifiers = {parts.begin() + 1, parts.end()}};
    for (const Row &row : rows->second) {
        match.row = &row;
        match.filling.assign(row.slots.size(), {});
        if (fillSlots(match, 0, 0))
            completeMatch(matches.emplace_back(match));
    }
    if (matches.empty())
        explainMnemonic(match, rows->second, location);
    return matches;
}

} // namespace

Row compileRow(const Family &family, const Form &form) { return RowCompiler(family, form).compile(); }

std::string_view Match::inSlot(std::string_view name) const {
    const auto found = std::ranges::find(row->slots, name, &Slot::name);
    return found == row->slots.end() ? std::string_view() : filling[found - row->slots.begin()];
}

std::span<const Match> MnemonicCache::find(std::string_view mnemonic, const Location &location) {
    auto &entry = *matches.try_emplace(mnemonic).first;
    if (entry.second.empty())
        entry.second = matchMnemonic(entry.first(), location);
    return entry.second;
}

} // namespace microcuda::ptx
