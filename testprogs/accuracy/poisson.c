/* Solves Poisson's equation with PETSc's multigrid, a few times. All MPI calls are PETSc's. */
#include <petscdmda.h>
#include <petscksp.h>

int main(int argc, char **argv) {
    DM grid;
    DMDALocalInfo part;
    Mat matrix;
    Vec load, solution;
    KSP solver;
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(DMDACreate2d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, DM_BOUNDARY_NONE, DMDA_STENCIL_STAR, 24, 24, PETSC_DECIDE,
                           PETSC_DECIDE, 1, 1, NULL, NULL, &grid));
    PetscCall(DMSetUp(grid));
    PetscCall(DMDAGetLocalInfo(grid, &part));
    PetscCall(DMCreateMatrix(grid, &matrix));
    for (int j = part.ys; j < part.ys + part.ym; j++)
        for (int i = part.xs; i < part.xs + part.xm; i++) {
            MatStencil at[5] = {{.i = i, .j = j}, {.i = i - 1, .j = j}, {.i = i + 1, .j = j}, {.i = i, .j = j - 1}, {.i = i, .j = j + 1}};
            for (int k = 0; k < 5; k++) {
                PetscScalar weight = k == 0 ? 4 : -1;
                if (at[k].i >= 0 && at[k].i < part.mx && at[k].j >= 0 && at[k].j < part.my)
                    PetscCall(MatSetValuesStencil(matrix, 1, at, 1, at + k, &weight, INSERT_VALUES));
            }
        }
    PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
    PetscCall(DMCreateGlobalVector(grid, &load));
    PetscCall(VecDuplicate(load, &solution));
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &solver));
    PetscCall(KSPSetOperators(solver, matrix, matrix));
    PetscCall(KSPSetFromOptions(solver));
    for (int round = 1; round <= 3; round++) {
        PetscReal norm;
        PetscCall(VecSet(load, round));
        PetscCall(KSPSolve(solver, load, solution));
        PetscCall(VecNorm(solution, NORM_2, &norm));
        PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%g\n", (double)norm));
    }
    return PetscFinalize();
}
