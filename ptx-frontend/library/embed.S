// Embeds the device library's bitcode. ccache would not see a change behind #embed, but knows to stand aside here.
    .section .rodata
    .balign 16
    .globl microcudaLibraryBegin, microcudaLibraryEnd
    .hidden microcudaLibraryBegin, microcudaLibraryEnd
microcudaLibraryBegin:
    .incbin "library.bc"
microcudaLibraryEnd:

    .section .note.GNU-stack, "", %progbits
