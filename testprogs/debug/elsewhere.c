/* A static variable of another file than that of globals.c's main. */
static volatile int elsewhere = 13;

int touch_elsewhere(void) { return elsewhere; }
