// The fields of KubeadmConfigSpec in v1beta2. See api/bootstrap/kubeadm in Cluster API.
import { listOfMappings, mapping, text } from './builders.js';

const fromSecret = mapping({ secret: mapping('name key') });
const commands = { type: 'array', items: text };
const endpoint = mapping('advertiseAddress bindPort');
const args = listOfMappings({ name: text, value: text });
const process = { extraArgs: args, extraEnvs: listOfMappings('name value valueFrom') };
const component = { ...process, extraVolumes: listOfMappings('name hostPath mountPath pathType readOnly') };

const initOrJoin = {
  timeouts: mapping(`controlPlaneComponentHealthCheckSeconds discoverySeconds etcdAPICallSeconds
    kubeletHealthCheckSeconds kubernetesAPICallSeconds tlsBootstrapSeconds`),
  patches: mapping('directory'),
  nodeRegistration: mapping('name criSocket ignorePreflightErrors imagePullPolicy imagePullSerial', {
    kubeletExtraArgs: args,
    taints: listOfMappings('key value effect timeAdded'),
  }),
};

const clusterConfiguration = mapping(
  `caCertificateValidityPeriodDays certificateValidityPeriodDays certificatesDir controlPlaneEndpoint
  encryptionAlgorithm featureGates imageRepository`,
  {
    apiServer: mapping('certSANs', component),
    controllerManager: mapping(component),
    scheduler: mapping(component),
    dns: mapping('imageRepository imageTag'),
    etcd: mapping({
      external: mapping('endpoints caFile certFile keyFile'),
      local: mapping('dataDir imageRepository imageTag peerCertSANs serverCertSANs', process),
    }),
  },
);

export const kubeadmConfigSpec = mapping('format mounts verbosity', {
  bootCommands: commands,
  preKubeadmCommands: commands,
  postKubeadmCommands: commands,
  clusterConfiguration,
  initConfiguration: mapping('skipPhases', initOrJoin, {
    localAPIEndpoint: endpoint,
    bootstrapTokens: listOfMappings('token description expires groups usages ttlSeconds'),
  }),
  joinConfiguration: mapping('caCertPath skipPhases', initOrJoin, {
    controlPlane: mapping({ localAPIEndpoint: endpoint }),
    discovery: mapping('tlsBootstrapToken', {
      bootstrapToken: mapping('token apiServerEndpoint caCertHashes unsafeSkipCAVerification'),
      file: mapping('kubeConfig kubeConfigPath'),
    }),
  }),
  files: listOfMappings('path owner permissions encoding append content contentFormat', {
    contentFrom: fromSecret,
  }),
  diskSetup: mapping({
    filesystems: listOfMappings('device filesystem label partition overwrite replaceFS extraOpts'),
    partitions: listOfMappings('device layout diskLayout overwrite tableType'),
  }),
  users: listOfMappings(
    'name gecos groups homeDir inactive lockPassword passwd primaryGroup shell sshAuthorizedKeys sudo',
    { passwdFrom: fromSecret },
  ),
  ntp: mapping('enabled servers'),
  ignition: mapping({ containerLinuxConfig: mapping('additionalConfig strict') }),
});
