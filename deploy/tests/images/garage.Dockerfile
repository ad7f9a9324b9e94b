# A stand-in for dxflrs/garage. Its context is the folder that holds this machine's garage.
FROM proofmill-test-base
COPY garage /garage
