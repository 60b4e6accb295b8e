// LLVM's disassembler, which spares the emulator every table of encodings.
#include <dlfcn.h>

#include <cstdio>

#include "decode.h"

namespace {

// It is opened by itself, so that its symbols stay apart from those of any LLVM that AMD's HIP brings.
template <class Function> Function* llvm(const char* name) {
    static void* const library = dlopen(LLVM_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    void* const function = library ? dlsym(library, name) : nullptr;
    if (!function) throw Unimplemented{std::string("decoding without LLVM (") + dlerror() + ")"};
    return reinterpret_cast<Function*>(function);
}

void* new_context() {
    llvm<void()>("LLVMInitializeAMDGPUTargetInfo")();
    llvm<void()>("LLVMInitializeAMDGPUTargetMC")();
    llvm<void()>("LLVMInitializeAMDGPUDisassembler")();
    char processor[16];
    std::snprintf(processor, sizeof processor, "gfx%u%x%x", gfx_version / 10000, gfx_version / 100 % 100,
                  gfx_version % 100);
    return llvm<void*(const char*, const char*, void*, int, void*, void*)>("LLVMCreateDisasmCPU")(
        "amdgcn-amd-amdhsa", processor, nullptr, 0, nullptr, nullptr);
}

} // namespace

void disassemble(Instruction& instruction) {
    static void* const context = new_context();
    static const auto print = llvm<size_t(void*, u8*, u64, u64, char*, size_t)>("LLVMDisasmInstruction");
    char text[256];
    instruction.bytes = print(context, instruction.code, sizeof instruction.code, 0, text, sizeof text);
    if (instruction.bytes == 0) throw Fault{Fault::ILLEGAL_INSTRUCTION, "an illegal instruction"};
    instruction.text = text + std::strspn(text, "\t ");
    // A newer LLVM remarks on some operands that an older one emits.
    for (size_t start; (start = instruction.text.find("/*")) != std::string::npos;)
        instruction.text.erase(start, instruction.text.find("*/") + 2 - start);
    instruction.text.erase(instruction.text.find_last_not_of(' ') + 1);
}
