# A melting crystal under a thermostat, with output.
cat >in.melt <<END
units lj
lattice fcc 0.85
region cube block 0 6 0 6 0 6
create_box 1 cube
create_atoms 1 box
mass 1 1
velocity all create 2.5 1234
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
neigh_modify every 5 delay 0 check yes
fix heat all nvt temp 2.5 2.5 0.5
dump atoms all atom 20 atoms.txt
thermo 10
run 60
END
echo lmp -in in.melt >command
