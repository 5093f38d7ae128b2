description: Simulated kubelets and volumes give what real ones would, and looking changes nothing.
