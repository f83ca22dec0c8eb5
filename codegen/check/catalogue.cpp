#include "codegen/check/catalogue.h"

#include "codegen/checks.h"
#include "ptx-frontend/check_marks.h"
#include "support/error.h"

namespace microcuda::codegen {

uint32_t CatalogueBuilder::addSite(check::Site site) {
    if (sites.size() >> check::Site::indexBits != 0)
        fail(ErrorCode::NotSupported, "a kernel has too many accesses to be checked; split it, or run it unchecked");
    site.index = sites.size();
    sites.push_back(site);
    return site.index;
}

uint32_t CatalogueBuilder::addVariable(const CallInst &mark) {
    const MDNode *names = mark.getMetadata(ptx::variableMark);
    const uint64_t bytes = constantOperand(mark, 2);
    uint32_t &index = variableIndices[{names, bytes}];
    if (index == 0 && isUInt<64 - check::Origin::pointerBits>(variables.size())) {
        index = variables.size();
        variables.push_back({bytes, addText(names->getOperand(0)), addText(names->getOperand(1))});
    }
    return index;
}

uint32_t CatalogueBuilder::addPlace(const MDNode &statement, uint32_t caller) {
    for (unsigned field = statement.getNumOperands(); field > 1; field -= 2) {
        const uint32_t file = addText(statement.getOperand(field - 2));
        const uint32_t line = mdconst::extract<ConstantInt>(statement.getOperand(field - 1))->getZExtValue();
        const auto [entry, isNew] = placeIndices.try_emplace({file, line, caller}, places.size());
        if (isNew)
            places.push_back({file, line, caller});
        caller = entry->second;
    }
    return caller;
}

uint32_t CatalogueBuilder::addText(const Metadata *string) {
    const auto [entry, isNew] = textOffsets.try_emplace(string, texts.size());
    if (isNew)
        texts += cast<MDString>(string)->getString().str() + '\0';
    return entry->second;
}

void CatalogueBuilder::emit(Module &module) const {
    const auto count = [](const auto &records) { return static_cast<uint32_t>(records.size()); };
    const check::Catalogue header = {count(sites), count(variables), count(places), 0};
    const std::string bytes = (bytesOfRecords(ArrayRef(header)) + bytesOfRecords(ArrayRef(sites)) +
                               bytesOfRecords(ArrayRef(variables)) + bytesOfRecords(ArrayRef(places)) + texts)
                                  .str();
    createCheckData(module, bytes, checkCatalogueName);
}

GlobalVariable *createCheckData(Module &module, StringRef bytes, const Twine &name) {
    Constant *contents = ConstantDataArray::getString(module.getContext(), bytes, /*AddNull=*/false);
    auto *data = new GlobalVariable(module, contents->getType(), /*isConstant=*/true, GlobalValue::PrivateLinkage,
                                    contents, name);
    data->setAlignment(Align::Of<uint64_t>());
    return data;
}

} // namespace microcuda::codegen
