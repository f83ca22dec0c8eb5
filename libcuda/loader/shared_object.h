// A shared object that is loaded from bytes in memory, so that what was verified is what runs.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace microcuda::loader {

// Copies share the mapping.
class SharedObject {
public:
    // Throws InvalidImage.
    explicit SharedObject(std::string_view bytes);

    // The object stays mapped while the pointer lives. Throws InvalidImage.
    std::shared_ptr<void> symbol(const std::string &name) const;

private:
    std::shared_ptr<void> handle;
};

} // namespace microcuda::loader
