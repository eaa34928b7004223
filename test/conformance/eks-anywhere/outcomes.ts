// What a new machine template does to groups of one node.
export const CONTROL_PLANE_REIMAGED = { rotated: ['control-plane/infrastructure'], gone: ['control-plane'] };
export const WEB_REIMAGED = { rotated: ['web/infrastructure'], gone: ['web'] };
export const BOTH_REIMAGED = {
  rotated: [...CONTROL_PLANE_REIMAGED.rotated, ...WEB_REIMAGED.rotated],
  gone: ['control-plane', 'web'],
};
