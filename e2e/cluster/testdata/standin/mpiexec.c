/* A STAND-IN for the mpiexec of PALS, which tells debuggers its application's id. */
#include <stdlib.h>

#define APID "3f0c2a54-7b1e-4d0a-9c55-0e6f1d2b8a77"

const char *volatile totalview_jobid;

int main(int argc, char **argv)
{
    if (argc != 2 || setenv("PROGRAM", argv[1], 1) != 0)
        return 1;
    if (getenv("ON_THIS_NODE")) { /* its ranks are then its descendants, and palstat does not know of them */
        totalview_jobid = APID;
        return system("mpiexec.mpich -n 4 sh -c 'PALS_APID=" APID " PALS_RANKID=$PMI_RANK PALS_LOCAL_SIZE=4 exec \"$PROGRAM\"'") != 0;
    }
    if (system("start-ranks 'PALS_APID=" APID " PALS_RANKID=$PMI_RANK PALS_LOCAL_SIZE=1' \"$PROGRAM\"") != 0)
        return 1;
    totalview_jobid = APID;
    return system("tail -n +1 -f \"$(dirname \"$(command -v start-ranks)\")/running\"") != 0;
}
