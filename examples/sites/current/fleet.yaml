# Three sites that borrow the files of other examples. The two stores are alike, and the depot is not.
apiVersion: refit.dev/v1
kind: Fleet
metadata:
  name: stores
spec:
  sites:
    - { name: store-01, files: [../../upgrade/current] }
    - { name: store-02, files: [../../upgrade/current] }
    - { name: depot, files: [../../cluster-api/current] }
  waves: [[store-01]]
