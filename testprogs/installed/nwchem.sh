# The energy of a water molecule, with NWChem, which has Global Arrays between it and MPI.
cat >water.nw <<END
start water
geometry
  O 0 0 0
  H 0 0.76 0.59
  H 0 -0.76 0.59
end
basis
  * library 6-31g
end
task scf
END
echo nwchem.openmpi water.nw >command
