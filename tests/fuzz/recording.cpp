// Recordings. The input is the marker, two launches and an image.
#include "pack/recording.h"
#include "pack/image.h"
#include "tests/fuzz/fuzz.h"

void microcuda::fuzz(std::string_view input) {
    std::array<std::string, 4> names = {"microcuda-recording.txt", "a.launch", "b.launch", "misnamed.cubin"};
    attempt([&] { names[3] = identityOf(split(input, '\f', names.size()).back()) + ".ptx"; });
    for (const RecordedImage &image : readRecording(Folder(input, names).path))
        for (const auto &[kernel, blocks] : image.launches)
            for (const Dim3 block : blocks)
                require(parseBlockShape(formatBlockShape(block)) == block, "only possible blocks are read");
}
