/* Opens and closes a library twice. It has no HIP of its own, as an interpreter has none. */
#include <dlfcn.h>

int main(int argc, char** argv) {
    for (int round = 0; round < 2; ++round) {
        void* library = dlopen(argv[argc - 1], RTLD_NOW);
        if (!library || dlclose(library) != 0) return 1;
    }
    return 0;
}
