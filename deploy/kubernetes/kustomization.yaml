apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [streamsde.yaml]
configMapGenerator:  # its name holds a hash, so a changed config restarts the pods in turn
  - name: streamsde
    files: [streamsde.toml]
images:
  - name: streamsde
    newName: my-lab/streamsde  # wherever you pushed the image
    newTag: 0.2.0
