# Debian's example of a cavity, for five steps.
export WM_PROJECT_DIR=/usr/share/openfoam
cp -r /usr/share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity/* .
sed -i 's/^endTime .*/endTime 0.025;/' system/controlDict
cat >system/decomposeParDict <<END
FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }
numberOfSubdomains 4;
method simple;
simpleCoeffs { n (2 2 1); delta 0.001; }
END
blockMesh
decomposePar
echo env WM_PROJECT_DIR=$WM_PROJECT_DIR icoFoam -parallel >command
