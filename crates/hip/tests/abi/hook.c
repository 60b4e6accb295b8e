/* A library whose constructor calls back into the program that opens it. */
void constructor_hook(void);

__attribute__((constructor)) static void construct(void) { constructor_hook(); }
