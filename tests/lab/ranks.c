/* An MPI program that meets its peers and then works for ever. */
#include <mpi.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int count, char **words) {
    MPI_Init(&count, &words);
    MPI_Barrier(MPI_COMM_WORLD);
    prctl(PR_SET_NAME, "met");
    for (;;) pause();
}
