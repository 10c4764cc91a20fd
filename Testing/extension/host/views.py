"""Slicer's slice and 3D views, drawn off screen, with a mouse."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

SIZE = (480, 480)


def register_managers(logic):
    managers = {
        slicer.vtkMRMLSliceViewDisplayableManagerFactory: [
            "MarkupsDisplayableManager",
            "SegmentationsDisplayableManager2D",
        ],
        slicer.vtkMRMLThreeDViewDisplayableManagerFactory: [
            f"{name}DisplayableManager" for name in ("Camera", "View", "Model", "Markups")
        ],
    }
    for factory, names in managers.items():
        factory.GetInstance().SetMRMLApplicationLogic(logic)
        for name in names:
            factory.GetInstance().RegisterDisplayableManager(f"vtkMRML{name}")


class View:
    def __init__(self, node, factory, style):
        self.node, self.style = node, style
        node.SetMappedInLayout(True)
        self.renderer, self.window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(1)
        self.window.SetMultiSamples(0)
        self.window.SetSize(*SIZE)
        self.window.AddRenderer(self.renderer)
        self.mouse = vtk.vtkRenderWindowInteractor()
        self.mouse.SetRenderWindow(self.window)
        self.mouse.Initialize()
        self.mouse.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory.GetInstance(), self.renderer)
        self.managers.SetMRMLDisplayableNode(node)
        style.SetDisplayableManagers(self.managers)
        style.SetInteractor(self.mouse)

    def render(self):
        self.window.Render()

    def picture(self):
        """Rows from the top, as RGB."""
        self.render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(self.window)
        grab.ReadFrontBufferOff()
        grab.Update()
        return numpy_support.vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(*SIZE, 3)[::-1].copy()


class SliceView(View):
    def __init__(self, application, name, orientation):
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        node = self.logic.AddSliceNode(name)
        node.SetOrientation(orientation)
        style = slicer.vtkMRMLSliceViewInteractorStyle()
        style.SetSliceLogic(self.logic)
        super().__init__(node, slicer.vtkMRMLSliceViewDisplayableManagerFactory, style)
        self.renderer.GetActiveCamera().ParallelProjectionOn()
        self.logic.ResizeSliceNode(*SIZE)
        self.mapper, self.actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self.mapper.SetColorWindow(255)
        self.mapper.SetColorLevel(127.5)
        self.actor.SetMapper(self.mapper)
        self.actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self.actor)

    def render(self):
        self.mapper.SetInputConnection(self.logic.GetImageDataConnection())
        self.actor.SetVisibility(self.logic.GetImageDataConnection() is not None)
        super().render()

    def ras_at(self, pixel):
        return np.array(self.node.GetXYToRAS().MultiplyPoint((*pixel, 0, 1))[:3])

    def pixel_of(self, ras):
        xy_to_ras = slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS())
        return np.linalg.solve(xy_to_ras, (*ras, 1))[:2].round().astype(int)

    def act(self, *steps):
        """Each step is a pixel and the name of a mouse event."""
        self.render()
        for pixel, event in steps:
            self.mouse.SetEventPosition(*map(int, pixel))
            self.mouse.InvokeEvent(event)

    def click(self, pixel):
        self.act(*((pixel, f"{event}Event") for event in ("MouseMove", "LeftButtonPress", "LeftButtonRelease")))


class SpaceView(View):
    def __init__(self, application):
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLApplicationLogic(application)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory
        super().__init__(self.logic.AddViewNode("1"), factory, slicer.vtkMRMLThreeDViewInteractorStyle())

    def render(self):
        self.renderer.ResetCameraClippingRange()  # a scene does not store it
        super().render()
