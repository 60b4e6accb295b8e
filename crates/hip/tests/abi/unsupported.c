/* Finds each function that is named on the command line, and checks that it is refused by name. */
#include <hip/aqlgraph_ext.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
    for (int nth = 1; nth < argc; ++nth) {
        hipError_t (*function)(void);
        if (hipGetProcAddress(argv[nth], (void**)&function, 600, 0, 0) ||
            function() != hipErrorNotSupported ||
            !strstr(aqlgraphGetLastErrorMessage(), argv[nth])) {
            return puts(argv[nth]), 1;
        }
    }
    return 0;
}
