# The ground state of silicon, with Quantum ESPRESSO, which is in Fortran.
cat >silicon.in <<END
&control pseudo_dir = '/usr/share/espresso/pseudo' /
&system ibrav = 2, celldm(1) = 10.3, nat = 2, ntyp = 1, ecutwfc = 12 /
&electrons conv_thr = 1e-4 /
ATOMIC_SPECIES
Si 28.1 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.25
K_POINTS automatic
1 1 1 1 1 1
END
echo pw.x -nd 1 -in silicon.in >command
