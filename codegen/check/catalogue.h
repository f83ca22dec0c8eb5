// Gathers the check::Catalogue of a kernel.
#pragma once

#include "codegen/ir.h"
#include "pack/check_abi.h"

namespace microcuda::codegen {

class CatalogueBuilder {
public:
    // Each gives an index. A variable gets 0 if there is no room for it.
    uint32_t addSite(check::Site site);
    uint32_t addVariable(const CallInst &mark);
    uint32_t addPlace(const MDNode &statement, uint32_t caller);

    void emit(Module &module) const;

private:
    uint32_t addText(const Metadata *string);

    std::vector<check::Site> sites;
    std::vector<check::Variable> variables = {{}};
    std::vector<check::Place> places = {{}};
    std::string texts;

    DenseMap<std::pair<const MDNode *, uint64_t>, uint32_t> variableIndices;
    DenseMap<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> placeIndices;
    DenseMap<const Metadata *, uint32_t> textOffsets;
};

// A constant that holds `bytes`, aligned for any of the structures in check_abi.h.
GlobalVariable *createCheckData(Module &module, StringRef bytes, const Twine &name);

template <class Record>
StringRef bytesOfRecords(ArrayRef<Record> records) {
    static_assert(std::has_unique_object_representations_v<Record>);
    return {reinterpret_cast<const char *>(records.data()), records.size() * sizeof(Record)};
}

} // namespace microcuda::codegen
