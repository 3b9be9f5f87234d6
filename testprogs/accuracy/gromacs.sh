# A box of water, with PME.
cat >topol.top <<END
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
END
cat >grompp.mdp <<END
nsteps = 30
dt = 0.0005
coulombtype = PME
rcoulomb = 0.7
rvdw = 0.7
nstlist = 5
nstcalcenergy = 5
nstxout = 15
END
gmx solvate -cs spc216.gro -box 2.4 -p topol.top -o conf.gro
gmx grompp
echo gmx_mpi mdrun -ntomp 1 -notunepme -pin off >command
